"""Attempts as the BOINC client needs them: app, version, files, workunit and result."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from batchyard import wire
from scheduler.apps.models import AppFile, AppVersion
from scheduler.apps.params import in_language
from scheduler.batches import false_starts
from scheduler.batches.models import UNDER_WAY, BatchFile, Job
from scheduler.boinc import bundles, launcher, native, signing, tickets, versions
from scheduler.boinc.versions import Version
from scheduler.database.prepared import Among, prepared
from scheduler.database.sets import chunked
from scheduler.dispatch import assignments, outcomes
from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.files.models import InputFile
from scheduler.formats.xml import Markup, tag
from scheduler.hosts.models import Host
from scheduler.policy import targets
from scheduler.policy.matching import POOLS
from scheduler.policy.rules import Rules
from scheduler.reasons import because
from scheduler.regulation.models import Regulation
from scheduler.site.models import SiteSettings
from scheduler.steps import loans

USUAL_FLOPS = 4e9
USUAL_SECONDS = 60
LEAST_TIME_BOUND = 121
"""In seconds. The client takes a bound of under two minutes for a mistake, and allows 12 hours."""
SCRATCH_BYTES = 100 * 10**9

_INPUT_NAME = re.compile(r"in_(\d{1,18})_([0-9a-f]{64})x?", re.ASCII)


def describe(
    attempts: list[Attempt], site: SiteSettings, base_url: str, clock_ahead: int = 0
) -> Markup:
    """``attempts`` are one host's. One that cannot be put to the client is failed instead."""
    if not attempts:
        return Markup()
    jobs = assignments.describe(attempts, site, timezone.now())
    reply = _Reply(attempts, jobs, base_url.removesuffix("/"), clock_ahead, site.rules)
    for attempt, job in zip(attempts, jobs, strict=True):
        reply.add(attempt, job)
    if reply.obstacles:
        _fail(reply.obstacles)
    return Markup("".join(reply.parts))


def unneeded(sticky_names: Collection[str], pool: str) -> list[str]:
    """Those of a client's sticky files that their submitter has in no open batch for its pool.

    A client can name any hash, so the answer must tell nothing of other batches.
    """
    matches = filter(None, map(_INPUT_NAME.fullmatch, sticky_names))
    held = {match[0]: (int(match[1]), match[2]) for match in matches}
    if not held:
        return []
    asked = dict(list(held.items())[:10_000])
    holds = BatchFile.objects.filter(
        batch__state__in=UNDER_WAY,
        batch__reach__in=POOLS[POOLS.index(pool) :],
        file__sha256__in={sha256 for _submitter, sha256 in asked.values()},
    )
    needed = set(holds.values_list("batch__submitter", "file__sha256"))
    return [name for name, file in asked.items() if file not in needed]


@prepared
def _app_versions(ids: Collection[int]) -> QuerySet[AppVersion]:
    found = AppVersion.objects.filter(Among("pk", ids)).select_related("app")
    return found.only("number", "created_at", "stored_definition", "app__name")


@prepared
def _app_md5s(version_ids: Collection[int]) -> QuerySet[AppFile, tuple[str, str]]:
    return AppFile.objects.filter(Among("version", version_ids)).values_list("sha256", "md5")


def _input_md5s(attempts: list[Attempt], jobs: list[wire.Assignment]) -> dict[str, str]:
    wanted = {
        (attempt.job, file.sha256)
        for attempt, job in zip(attempts, jobs, strict=True)
        for file in job.files[len(attempt.program.files) :]
    }
    md5s: dict[str, str] = loans.lent("md5", wanted)
    for chunk in chunked(wanted, 20_000):
        owned = defaultdict(list)
        for job, sha256 in chunk:
            owned[job.batch.submitter_id].append(sha256)
        theirs = Q(*(Q(submitter=pk, sha256__in=h) for pk, h in owned.items()), _connector=Q.OR)
        md5s.update(InputFile.objects.filter(theirs).values_list("sha256", "md5"))
    return md5s


class _Reply:
    """Says each app, version and file once, however many jobs share it."""

    def __init__(
        self,
        attempts: list[Attempt],
        jobs: list[wire.Assignment],
        base: str,
        clock_ahead: int,
        rules: Rules,
    ) -> None:
        self.parts: list[str] = []
        self.obstacles: dict[Attempt, str] = {}
        self._base, self._clock_ahead, self._rules = base, clock_ahead, rules
        self._said: set[str] = set()
        self._versions: dict[tuple[int, str, int], tuple[Version, str]] = {}
        self._batches: dict[tuple[int, str], tuple[Version, str, str]] = {}

        host, script = attempts[0].host, launcher.script()
        flops = host.attributes.get("flops")
        self._flops = flops if isinstance(flops, int | float) and flops > 1e6 else USUAL_FLOPS
        self._speed = host.facts.speed
        ids = {attempt.job.batch.version_id for attempt in attempts}
        self._apps = {version.pk: version for version in _app_versions(ids)}
        self._md5s = dict(_app_md5s(ids)) | {script.sha256: script.md5}
        programs = {id(attempt.program): attempt.program for attempt in attempts}.values()
        signed = {self._md5s[file.sha256] for program in programs for file in program.files}
        self._signatures = signing.signatures(signed | {script.md5})
        self._md5s |= _input_md5s(attempts, jobs)

    def add(self, attempt: Attempt, job: wire.Assignment) -> None:
        key, program = job.attempt, attempt.program
        if program.boinc_api and (
            obstacle := native.obstacle(attempt, job, versions.platform_of(attempt))
        ):
            self.obstacles[attempt] = obstacle
            return
        ticket = tickets.of(key)
        version, terms, reference = self._shared(attempt, ticket)
        if program.boinc_api:
            workunit = self._native_inputs(attempt, job, version, ticket)
            result = self._native_outputs(attempt, job, ticket)
        else:
            workunit = self._launched_inputs(attempt, job, ticket)
            result = self._output(key, 0, ticket, bundles.max_bytes(job)) + (
                "<open_name>bundle</open_name><copy_file/><optional/></file_ref>\n"
            )
        disk = _disk_bound(attempt, job)
        deadline = int((attempt.deadline or attempt.created_at).timestamp()) + 1 + self._clock_ahead
        # Nothing here needs escaping, and `tag` would take most of the request's time.
        self.parts.append(
            f"<workunit><name>{key}</name>{terms}<rsc_disk_bound>{disk}</rsc_disk_bound>\n"
            f"{''.join(workunit)}</workunit>\n"
            f"<result><name>{key}</name><wu_name>{key}</wu_name>{reference}<report_immediately/>"
            f"<report_deadline>{deadline}</report_deadline>\n"
            f"{result}</result>\n"
        )

    def _shared(self, attempt: Attempt, ticket: str) -> tuple[Version, str, str]:
        """The version, and what each workunit and each result of the batch has in it."""
        job = attempt.job
        if (job.lane, attempt.target) not in self._batches:
            version, reference = self._version(attempt, ticket)
            terms = _fields(app_name=version.app.app.name, **self._resources(job))
            self._batches[job.lane, attempt.target] = version, terms, reference
        return self._batches[job.lane, attempt.target]

    def _version(self, attempt: Attempt, ticket: str) -> tuple[Version, str]:
        """With the fields by which a result names it."""
        batch, cpus = attempt.job.batch, attempt.job.terms.cpus
        if (key := (batch.version_id, attempt.target, cpus)) not in self._versions:
            app, uses = self._apps[batch.version_id], targets.used_by(attempt.target)
            version = Version(app, attempt.program, versions.platform_of(attempt), uses, cpus)
            self._add_version(version, ticket)
            self._versions[key] = version, _fields(**version.reference)
        return self._versions[key]

    def _add_version(self, version: Version, ticket: str) -> None:
        name = version.app.app.name
        title = in_language(version.app.stored_definition.get("title") or {"en": name})
        self._say(tag("app", name=name, user_friendly_name=re.sub("[<&]", " ", title)[:60]))
        for file in version.files:
            signature = self._signatures.get(self._md5s[file.sha256])
            more = _fields(executable=True, file_signature=signature)
            self._add_download(versions.stored_name(file), file.sha256, file.size, ticket, more)
        self._say(version.described(self._flops))

    def _say(self, element: Markup) -> None:
        if element not in self._said:
            self._said.add(element)
            self.parts.append(element)

    def _resources(self, job: Job) -> dict[str, float]:
        """The client takes operations over the version's speed for seconds."""
        bounds, terms = job.batch.plan.recipe.bounds, job.terms
        seconds = terms.record.mean or terms.expected_seconds or USUAL_SECONDS
        most = max(terms.time_limit(self._rules), LEAST_TIME_BOUND) * self._flops
        stated = 0 if terms.time_limit_seconds else bounds.fpops_bound  # A retry can raise it.
        return {
            "rsc_fpops_est": bounds.fpops_estimate or seconds / self._speed * self._flops,
            "rsc_fpops_bound": min(stated or most, most),
            "rsc_memory_bound": terms.memory_bytes,
        }

    def _add_download(self, name: str, sha256: str, size: int, ticket: str, more: str) -> None:
        if name not in self._said:
            self._said.add(name)
            url = f"{self._base}/{tickets.DOWNLOAD}/{sha256}?ticket={ticket}"
            self.parts.append(
                f"<file_info><name>{name}</name><download_url>{url}</download_url>"
                f"<md5_cksum>{self._md5s[sha256]}</md5_cksum><nbytes>{size}</nbytes>{more}"
                "</file_info>\n"
            )

    def _launched_inputs(
        self, attempt: Attempt, job: wire.Assignment, ticket: str
    ) -> Iterator[str]:
        batch, first = attempt.job.batch, len(attempt.program.files)
        for number, file in enumerate(job.files[first:], first):
            name = f"in_{batch.submitter_id}_{file.sha256}"
            is_sticky = native.input_terms(batch.version.definition, file.name).sticky
            self._add_download(name, file.sha256, file.size, ticket, "<sticky/>" * is_sticky)
            yield _link(name, f"f{number}")
        if len(orders := launcher.orders(job)) <= launcher.MAX_ORDERS_BYTES:
            yield f"<command_line>{orders}</command_line>"
        else:
            sent = launcher.unstored(orders.encode())
            self._md5s[sent.sha256] = sent.md5
            self._add_download(f"orders_{sent.sha256}", sent.sha256, sent.size, ticket, "")
            yield _link(f"orders_{sent.sha256}", "orders")

    def _native_inputs(
        self, attempt: Attempt, job: wire.Assignment, version: Version, ticket: str
    ) -> Iterator[str]:
        batch = attempt.job.batch
        for file in job.files[len(version.files) :]:
            terms = native.input_terms(batch.version.definition, file.name)
            runs = terms.executable or file.executable
            name = f"in_{batch.submitter_id}_{file.sha256}{'x' * runs}"
            more = _fields(sticky=terms.sticky, executable=runs)
            self._add_download(name, file.sha256, file.size, ticket, more)
            yield tag("file_ref", file_name=name, open_name=file.name, copy_file=terms.copy)
        yield tag("command_line", native.command_line(job.command[1:], version.platform))

    def _native_outputs(self, attempt: Attempt, job: wire.Assignment, ticket: str) -> str:
        return "".join(
            self._output(job.attempt, slot, ticket, native.max_bytes(file, job.max_output_bytes))
            + _fields(open_name=file.name, copy_file=file.copy, optional=file.optional)
            + "</file_ref>\n"
            for slot, file in enumerate(native.outputs_of(attempt))
        )

    def _output(self, key: str, slot: int, ticket: str, max_bytes: int) -> str:
        """Add an upload, and return the start of the ``file_ref`` to it."""
        self.parts.append(
            f"<file_info><name>{key}_{slot}</name><max_nbytes>{max_bytes}</max_nbytes>"
            f"<upload_url>{self._base}/{tickets.UPLOAD}/{slot}?ticket={ticket}</upload_url>"
            "<xml_signature>-</xml_signature></file_info>\n"
        )
        return f"<file_ref><file_name>{key}_{slot}</file_name>"


def _disk_bound(attempt: Attempt, job: wire.Assignment) -> int:
    """The launcher needs room for the bundle, beside all that is in it."""
    stated = job.disk_bytes or attempt.job.batch.plan.recipe.bounds.disk_bytes
    own = stated or sum(file.size for file in job.files) + job.max_output_bytes + SCRATCH_BYTES
    return own if attempt.program.boinc_api else own + bundles.max_bytes(job)


def _fields(**fields: object) -> str:
    return tag("x", **fields).removeprefix("<x>").removesuffix("</x>\n")


def _link(name: str, open_name: str) -> str:
    return f"<file_ref><file_name>{name}</file_name><open_name>{open_name}</open_name></file_ref>\n"


@transaction.atomic
def _fail(obstacles: dict[Attempt, str]) -> None:
    """Left as they are, they would be taken for lost, and block the host's work for ever."""
    # Dispatch locks a host before its batches, and the other order could deadlock with it.
    host = Host.objects.select_for_update(no_key=True).get(pk=next(iter(obstacles)).host_id)
    books = Books(host, {a.job.batch_id for a in obstacles}, Regulation.load(), timezone.now())
    loaded = books.load({attempt.job_id for attempt in obstacles})
    for given, detail in obstacles.items():
        if (attempt := loaded.get(given.key)) and attempt.state == AttemptState.RUNNING:
            outcomes.fail(books, attempt, because("not_started", detail=detail), final=True)
    books.save_attempts()
    false_starts.after_attempts(books.failed)
    books.save()
