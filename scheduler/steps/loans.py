"""Finding the bytes of a job's inputs, which a step has on loan from the batch before it.

Loans are looked at first. When the lender is deleted a loan becomes a stored file in one
transaction, so in that order no reader can miss both. Only steps cost a query.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import Min

from scheduler.batches.models import Batch, Job
from scheduler.database.sets import chunked
from scheduler.dispatch.models import Output
from scheduler.files import inputs
from scheduler.files.models import Content
from scheduler.steps.kinds import TAKING
from scheduler.steps.models import Loan


def _any(batch: Batch, sha256: str, **more: Job) -> Output | None:
    if batch.follows not in TAKING:
        return None
    loans = Loan.objects.filter(batch=batch, sha256=sha256, **more).select_related("output")
    return next((loan.output for loan in loans[:1]), None)


def to_job(job: Job, sha256: str) -> Output | None:
    """The loan itself shows that the job may have it, with no look at its thousands of others."""
    return _any(job.batch, sha256, job=job)


def contents(batch: Batch, hashes: Iterable[str]) -> Iterator[Content]:
    """Those of a batch's inputs, lent to it or stored by its submitter."""
    for chunk in chunked(hashes):
        outputs = {sha256: output for sha256 in chunk if (output := _any(batch, sha256))}
        yield from outputs.values()
        yield from inputs.of(batch.submitter_id, set(chunk) - outputs.keys())


def lent(column: str, wanted: Iterable[tuple[Job, str]]) -> dict[str, Any]:
    """By hash, a column of each content that is lent to the job beside it."""
    found: dict[str, Any] = {}
    for chunk in chunked(pair for pair in wanted if pair[0].batch.follows in TAKING):
        jobs, hashes = map(set, zip(*chunk, strict=True))
        loans = Loan.objects.filter(job__in=jobs, sha256__in=hashes)
        one_each = loans.values("sha256").annotate(first=Min("output")).values("first")
        found.update(Output.objects.filter(pk__in=one_each).values_list("sha256", column))
    return found
