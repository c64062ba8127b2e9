"""The ids and names by which scripts know batches, jobs and instances, and the way back.

Every lookup starts from the caller's own batches, which is all the access check that it gets.
"""

from collections.abc import Collection, Iterator
from itertools import chain

from django.db.models import F, Q
from django.utils.translation import gettext as _

from scheduler.batches import jobs
from scheduler.batches.drafts import MAX_JOBS
from scheduler.batches.models import Batch, BatchQuerySet, Job
from scheduler.database.sets import chunked
from scheduler.dispatch.models import Attempt
from scheduler.errors import NotFound
from scheduler.formats import xml
from scheduler.remote.models import RetiredBatch
from scheduler.submitters.models import Submitter


def own_batches(user: Submitter) -> BatchQuerySet:
    return Batch.objects.owned_by(user).select_related("app", "remote")


def batch_or_retired(user: Submitter, *, pk: int = 0, name: str = "") -> Batch | RetiredBatch:
    """By its id, or else the newest with this name, which is a live one if there is any."""
    wanted = Q(pk=pk) if pk else Q(name=name)
    found = own_batches(user).filter(wanted).order_by("pk").last()
    if batch := found or RetiredBatch.objects.filter(wanted, submitter=user).order_by("pk").last():
        return batch
    raise _not_found("no_batch", pk or name)


def batch_in(parent: xml.Element, user: Submitter) -> Batch | RetiredBatch:
    pk, name = int(xml.number_of(parent, "batch_id")), xml.text_of(parent, "batch_name")
    return batch_or_retired(user, pk=pk, name=name)


def live(batch: Batch | RetiredBatch) -> Batch:
    if isinstance(batch, RetiredBatch):
        raise NotFound("no_batch", _("The batch has been deleted."))
    return batch


def batch_with_id(user: Submitter, pk: int) -> Batch:
    return live(batch_or_retired(user, pk=pk))


def job_id(job: Job) -> int:
    """A job may have no row yet, so its id is made of its batch's and its index."""
    return job.batch_id * MAX_JOBS + job.index


def job_with_id(user: Submitter, number: int) -> Job:
    pk, index = divmod(number, MAX_JOBS)
    if (batch := own_batches(user).filter(pk=pk).first()) and (job := jobs.at(batch, index)):
        return job
    raise _not_found("no_job", number)


def jobs_named(user: Submitter, names: Collection[str]) -> dict[Batch, list[int]]:
    """The jobs' indexes by batch. A name means the newest such job, and ``12/NAME`` batch 12's."""
    found: dict[Batch, list[int]] = {}
    lacking = set(names)
    for batch in _candidates(user, names):
        wanted = {name: name.removeprefix(f"{batch.pk}/") for name in lacking}
        indexes = jobs.indexes_of(batch, {*wanted.values()})
        if matched := {name: indexes[own] for name, own in wanted.items() if own in indexes}:
            found[batch] = sorted({*matched.values()})
            lacking -= matched.keys()
        if not lacking:
            break
    for name in sorted(lacking):
        raise _not_found("no_job", name)
    return found


def _candidates(user: Submitter, names: Collection[str]) -> Iterator[Batch]:
    """Newest first, the batches that have a row with one of these names, or jobs without rows."""
    own = Batch.objects.visible().filter(submitter=user)
    rows = (
        Job.objects.filter(batch__in=own, name__in=chunk).values_list("batch", flat=True).distinct()
        for chunk in chunked({name.rpartition("/")[2] for name in names})
    )
    unmade = own.filter(cursor__lt=F("total")).values_list("pk", flat=True)
    for chunk in chunked(sorted({*chain(unmade, *rows)}, reverse=True), 20):
        yield from own_batches(user).filter(pk__in=chunk).order_by("-pk")


def job_named(user: Submitter, name: str) -> Job:
    [(batch, [index])] = jobs_named(user, [name]).items()
    job = jobs.at(batch, index)
    assert job
    return job


def instance_name(job: Job, attempt: Attempt | None) -> str:
    """``NAME_0``, ``NAME_1`` and so on. With no attempt, the name of the next."""
    return f"{job.name}_{job.tries.index(attempt) if attempt else len(job.tries)}"


def instance_named(user: Submitter, name: str) -> tuple[Job, Attempt]:
    job_name, _sep, number = name.rpartition("_")
    job = job_named(user, job_name)
    for position, attempt in enumerate(job.tries):
        if str(position) == number:
            return job, attempt
    raise _not_found("no_job", name)


def instance_with_id(user: Submitter, pk: int) -> tuple[Job, Attempt]:
    own = Job.objects.filter(batch__in=own_batches(user), attempts=pk).select_related("batch")
    for job in jobs.with_attempts(own):
        for attempt in job.tries:
            if attempt.pk == pk:
                return job, attempt
    raise _not_found("no_job", pk)


def _not_found(code: str, named: object) -> NotFound:
    text = _("Nothing of yours has the id or name “%(name)s”.")
    return NotFound(code, text, name=str(named)[:100])
