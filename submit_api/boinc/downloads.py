"""``get_output.php`` and its two successors. Each serves a batch's owner alone."""

from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import PurePosixPath

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from scheduler.batches.models import Job
from scheduler.dispatch.models import WITH_OUTPUTS, Attempt
from scheduler.errors import NotFound, Refusal, suggestion
from scheduler.http import downloads, problems, rates
from scheduler.packages.results import Placed
from scheduler.phrases import storable
from scheduler.remote import keys
from scheduler.submitters.models import Submitter
from submit_api.boinc import bundles, naming, outputs, replies
from submit_api.boinc.bundles import Namer, logical_name, physical_name


class Link:
    """A query string, and the account that it speaks for."""

    def __init__(self, request: HttpRequest) -> None:
        self.request = request

    def text(self, name: str) -> str:
        return storable(self.request.GET.get(name, ""), 1000)

    def number(self, name: str) -> int:
        """As in PHP, one that is left out is 0."""
        if not (typed := self.text(name) or "0").isdecimal() or len(typed) > 18:
            text = _("<%(tag)s> must be a number, and is “%(typed)s”.")
            raise Refusal("invalid", text, tag=name, typed=typed[:40])
        return int(typed)

    def choice(self, name: str, *known: str) -> str:
        if (typed := self.text(name)) not in known:
            raise Refusal(
                "bad_command", "%(name)s: %(hint)s", name=name, hint=suggestion(typed, known)
            )
        return typed

    def signer(self, subject: str) -> Submitter:
        return _admitted(keys.signer_of(self.text(subject), self.text("auth_str")))

    def holder(self, name: str) -> Submitter:
        return _admitted(keys.owner_of(self.text(name)))

    def visitor(self) -> Submitter:
        """Whoever is signed in, or else holds the key in ``auth``."""
        user = self.request.user
        return (
            user if isinstance(user, Submitter) and not self.text("auth") else self.holder("auth")
        )

    def file(self, job: Job, attempt: Attempt | None, index: str, namer: Namer) -> HttpResponseBase:
        number = self.number(index)
        slots = outputs.numbered(job, attempt)[number:] if attempt else []
        if not (attempt and attempt.ended_at and slots and (output := slots[0])):
            text = _("There is no output %(number)d yet, or the job did not write it.")
            raise NotFound("not_found", text, number=number)
        name = namer(naming.instance_name(job, attempt), attempt, number, output)
        return downloads.content(self.request, output, PurePosixPath(name).name)

    def zip(self, stem: str, files: Iterable[Placed]) -> HttpResponseBase:
        return downloads.stream(self.request, bundles.zipped(files), f"{stem}.zip", downloads.BYTES)


def _admitted(submitter: Submitter) -> Submitter:
    rates.admit(submitter, rates.TRANSFER)
    return submitter


def _page(view: Callable[[Link], HttpResponseBase]) -> Callable[[HttpRequest], HttpResponseBase]:
    """An error has BOINC's text, but a true status, so that it is not saved as the output."""

    @wraps(view)
    def page(request: HttpRequest) -> HttpResponseBase:
        try:
            return view(Link(request))
        except Exception as error:
            if not (refusal := problems.as_refusal(error)):
                raise
            text = f"ERROR: {replies.message(refusal)}\n"
            return HttpResponse(text, "text/plain; charset=utf-8", refusal.status)

    return require_safe(page)


def _accepted(job: Job) -> Attempt | None:
    return job.last_attempt if job.accepted_id else None


def _job_zip(link: Link, user: Submitter, namer: Namer) -> HttpResponseBase:
    job = naming.job_with_id(user, link.number("wu_id"))
    return link.zip(job.name, bundles.of_attempt(job, _accepted(job), namer))


def _batch_zip(link: Link, user: Submitter, namer: Namer) -> HttpResponseBase:
    batch = naming.batch_with_id(user, link.number("batch_id"))
    return link.zip(f"batch_{batch.pk}", bundles.of_batch(batch, namer))


@login_not_required
@_page
def get_output(link: Link) -> HttpResponseBase:
    match link.choice("cmd", "result_file", "batch_files", "workunit_file", "workunit_files"):
        case "result_file":
            job, attempt = naming.instance_named(
                link.signer("result_name"), link.text("result_name")
            )
            # The Python client cannot list instances, so scripts guess NAME_0.
            stand_in = None if attempt.state in WITH_OUTPUTS else _accepted(job)
            return link.file(job, stand_in or attempt, "file_num", physical_name)
        case "workunit_file":
            job = naming.job_named(link.holder("auth_str"), link.text("wu_name"))
            return link.file(job, _accepted(job), "file_num", physical_name)
        case "workunit_files":
            return _job_zip(link, link.signer("wu_id"), physical_name)
    return _batch_zip(link, link.signer("batch_id"), physical_name)


@login_not_required
@_page
def get_output2(link: Link) -> HttpResponseBase:
    command, user = link.choice("cmd", "result", "file", "workunit", "batch"), link.visitor()
    if command == "batch":
        return _batch_zip(link, user, logical_name)
    if command == "workunit":
        return _job_zip(link, user, logical_name)
    job, attempt = naming.instance_with_id(user, link.number("result_id"))
    if command == "file":
        return link.file(job, attempt, "file_num", logical_name)
    files = bundles.of_attempt(job, attempt if attempt.ended_at else None, logical_name)
    return link.zip(naming.instance_name(job, attempt), files)


@_page
def get_output3(link: Link) -> HttpResponseBase:
    action = link.choice("action", "get_file", "get_batch_zip", "get_batch_tar")
    user = link.visitor()
    if action == "get_file":
        job, attempt = naming.instance_with_id(user, link.number("result_id"))
        return link.file(job, attempt, "index", logical_name)
    if action == "get_batch_zip":
        return _batch_zip(link, user, logical_name)
    batch = naming.batch_with_id(user, link.number("batch_id"))
    chunks = bundles.tarred(bundles.of_batch(batch, logical_name))
    return downloads.stream(link.request, chunks, f"batch_{batch.pk}.tar", downloads.BYTES)
