"""Files too big to ride in a sync. A host reaches only those of its own live attempts."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import Count, QuerySet, Sum
from django.utils import timezone

from batchyard import wire
from scheduler import phrases
from scheduler.database.instances import link
from scheduler.database.sets import release_connection
from scheduler.datasets import using
from scheduler.dispatch import assignments, checkpoints, declared, outcomes, queries
from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt, AttemptState, Output
from scheduler.errors import NotFound, Refusal, TooLarge
from scheduler.files import disk, inputs
from scheduler.files.models import Content
from scheduler.files.names import check_path
from scheduler.files.staging import Staging
from scheduler.hosts.models import Host
from scheduler.phrases import gettext as _
from scheduler.regulation.models import Regulation
from scheduler.site.models import SiteSettings
from scheduler.steps import loans


def not_yours() -> NotFound:
    return NotFound("not_found", _("This host has no running attempt with that file."))


def _live(attempt: Attempt | None) -> Attempt:
    if not attempt or (attempt.state != AttemptState.RUNNING and not outcomes.can_revive(attempt)):
        raise not_yours()
    return attempt


def attempt_of(host: Host, key: str) -> Attempt:
    """In any state."""
    attempt = next(iter(queries.attempt_on(host.pk, Attempt.pk_in(key) or 0)), None)
    if not attempt or attempt.key != key:
        raise not_yours()
    link(attempt, "host", host)
    return attempt


def own_attempt(host: Host, key: str) -> Attempt:
    return _live(attempt_of(host, key))


def running_on(host: Host) -> QuerySet[Attempt]:
    attempts = host.attempts.filter(state=AttemptState.RUNNING, job__batch__purge_at=None)
    return attempts.select_related("job").prefetch_related(
        "job__batch__plan", "job__batch__version"
    )


def input_of(host: Host, key: str, sha256: str) -> Content:
    return content_for(own_attempt(host, key), sha256)


def content_for(attempt: Attempt, sha256: str) -> Content:
    job = attempt.job
    if lent := loans.to_job(job, sha256):
        return lent
    is_checkpoint = any(file.sha256 == sha256 for file in checkpoints.files_for(attempt))
    if is_checkpoint and (saved := job.checkpoint_files.filter(sha256=sha256).first()):
        return saved
    if shown := using.content(job.batch.plan.recipe.datasets, sha256):
        return shown
    if sha256 not in {file.sha256 for file in assignments.files_of(attempt)}:
        raise not_yours()
    content = (
        inputs.of(job.batch.submitter_id, [sha256]).first()
        or job.batch.version.files.filter(sha256=sha256).first()
    )
    if not content:
        raise not_yours()
    return content


def receive(host: Host, key: str, file: wire.OutputFile, chunks: Iterable[bytes]) -> None:
    """Store an output or a log ahead of its report. Sending it again replaces it."""
    output = expect(host, key, file)
    disk.require_room(file.size)
    release_connection()
    with Staging() as staging:
        staged = staging.add(chunks)
        require_match(file, staged.sha256, staged.size)
        content = staged.store()
    keep(output, content)


def expect(host: Host, key: str, file: wire.OutputFile) -> Output:
    """The output that a file is to become, if the host may send it."""
    attempt = own_attempt(host, key)
    name, job = check_path(file.name) if file.kind == wire.FileKind.OUTPUT else "", attempt.job
    patterns = job.batch.plan.recipe.outputs_of(job.params)
    if name and declared.is_enforced(attempt) and not declared.allows(patterns, name):
        raise not_yours()
    output = Output(
        attempt=attempt, kind=file.kind.value, name=name, size=file.size, executable=file.executable
    )
    _check_limits(output)
    return output


def require_match(file: wire.OutputFile, sha256: str, size: int) -> None:
    if (sha256, size) != (file.sha256, file.size):
        raise Refusal("checksum_mismatch", _("The file does not match its hash. Send it again."))


@transaction.atomic
def keep(output: Output, content: dict[str, Any]) -> None:
    """Save an expected output, with the fields of its stored content."""
    books, attempt = locked(output.attempt)
    _check_limits(output)
    for earlier in attempt.outputs.filter(kind=output.kind, name=output.name).defer("data"):
        books.drop_output(attempt, earlier)
    fields = {"kind": output.kind, "name": output.name, "executable": output.executable} | content
    books.add_output(attempt, Output(**fields))
    books.save()


@transaction.atomic
def keep_only(attempt: Attempt, outputs: list[Output]) -> None:
    """Replace all that an attempt has sent. The caller has checked these against the limits."""
    books, attempt = locked(attempt)
    for earlier in attempt.outputs.defer("data"):
        books.drop_output(attempt, earlier)
    for output in outputs:
        books.add_output(attempt, output)
    books.save()


def locked(attempt: Attempt) -> tuple[Books, Attempt]:
    books = Books(attempt.host, [attempt.job.batch_id], Regulation.load(), timezone.now())
    attempt = _live(books.load([attempt.job_id]).get(attempt.key))
    if outcomes.can_revive(attempt):  # Only a live attempt's end lets go of its outputs.
        outcomes.revive(books, attempt)
    return books, attempt


def _check_limits(output: Output) -> None:
    site = SiteSettings.load()
    others = output.attempt.outputs.filter(kind=output.kind).exclude(name=output.name)
    sent = others.aggregate(size=Sum("size", default=0), files=Count("pk"))
    limit = site.max_log_bytes
    if output.attempt.is_result(output.kind):
        limit = output.attempt.job.batch.plan.recipe.output_limit(site.max_output_bytes)
    if sent["size"] + output.size > limit or sent["files"] >= wire.MAX_OUTPUT_FILES:
        text = _("“%(name)s” takes the job past its limit of %(limit)s or %(files)d files.")
        raise TooLarge(
            "too_large",
            text,
            name=str(output),
            limit=phrases.size(limit),
            files=wire.MAX_OUTPUT_FILES,
        )
