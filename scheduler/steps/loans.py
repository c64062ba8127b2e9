"""Finding the bytes of a job's inputs, which a step has on loan from the batch before it.

Loans are looked at first. When the lender is deleted a loan becomes a stored file in one
transaction, so in that order no reader can miss both.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from django.db.models import Min, QuerySet

from scheduler.batches.models import Batch
from scheduler.database.sets import chunked
from scheduler.dispatch.models import Output
from scheduler.files import inputs
from scheduler.files.models import Content
from scheduler.steps.kinds import TAKING
from scheduler.steps.models import Loan


def _outputs(batch: Batch, hashes: Collection[str]) -> QuerySet[Output]:
    """One for each hash, however many jobs left the same bytes."""
    loans = Loan.objects.filter(batch=batch, sha256__in=hashes)
    first = loans.values("sha256").annotate(first=Min("output")).values("first")
    return Output.objects.filter(pk__in=first)


def contents(batch: Batch, hashes: Iterable[str]) -> Iterator[Content]:
    """Those of a batch's inputs, lent to it or stored by its submitter."""
    for chunk in chunked(hashes):
        lent = list(_outputs(batch, chunk)) if batch.follows in TAKING else []
        yield from lent
        yield from inputs.of(batch.submitter_id, set(chunk) - {output.sha256 for output in lent})


def column(name: str, wanted: Iterable[tuple[Batch, str]]) -> dict[str, Any]:
    """A column of each lent content among these batches' hashes. Only steps cost a query."""
    hashes: dict[Batch, set[str]] = {}
    for batch, sha256 in wanted:
        if batch.follows in TAKING:
            hashes.setdefault(batch, set()).add(sha256)
    found: dict[str, Any] = {}
    for batch, all_of_them in hashes.items():
        for chunk in chunked(all_of_them):
            found.update(_outputs(batch, chunk).values_list("sha256", name))
    return found
