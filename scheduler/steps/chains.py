"""The batches before and after one, as far as a reader may see them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from django.db.models import Exists, OuterRef, Q, QuerySet

from scheduler.batches.models import Batch
from scheduler.steps.kinds import StepKind
from scheduler.steps.models import Loan, Step
from scheduler.submitters.models import Submitter

MOST_SHOWN = 20
"""Of the batches before it, and of those after it."""


@dataclass
class Link:
    """Without ``batch``, the reader may not see it, or it has been deleted."""

    number: int
    batch: Batch | None = None
    owner: str = ""
    follows: str = ""
    earlier: int | None = None
    depends: bool = False
    """It waits for the earlier batch, or still needs files of it."""

    @property
    def relation(self) -> str:
        return str(StepKind(self.follows).label) if self.follows else ""


def around(batch: Batch, reader: Submitter) -> list[Link]:
    """Oldest first, with the batch itself. It is empty for one that is in no chain."""
    if not (batch.follows or batch.has_steps):
        return []
    before = list(islice(_leading_to(batch, reader), MOST_SHOWN + 1))
    after = sorted(islice(_after(batch, reader), MOST_SHOWN), key=lambda link: link.number)
    return [*reversed(before), *after] if before[1:] or after else []


def dependants(batch: Batch, reader: Submitter) -> list[Link]:
    """The steps that deleting it would touch, for a reader who may."""
    return _links(_steps().filter(_depends(), earlier=batch), reader) if batch.has_steps else []


def _leading_to(batch: Batch, reader: Submitter) -> Iterator[Link]:
    number: int | None = batch.pk
    while number:
        if not (found := Batch.objects.readable_by(reader).filter(pk=number).first()):
            yield Link(number)
            return
        own = _links(_steps().filter(batch=found), reader) if found.follows else []
        yield (link := own[0] if own else Link(number, found, found.submitter.username))
        number = link.earlier


def _after(batch: Batch, reader: Submitter) -> Iterator[Link]:
    """Whoever may delete a batch learns whose steps follow it, even if they cannot read those."""
    readable, managed = Batch.objects.readable_by(reader), Batch.objects.managed_by(reader)
    steps = _steps().filter(
        Q(batch__in=readable.values("pk")) | Q(earlier__in=managed.values("pk"))
    )
    numbers = [batch.pk] if batch.has_steps else []
    while numbers:
        links = _links(steps.filter(earlier__in=numbers), reader)
        yield from links
        numbers = [link.number for link in links if link.batch and link.batch.has_steps]


def _steps() -> QuerySet[Step]:
    return Step.objects.filter(batch__purge_at=None)


def _depends() -> Q:
    waits = Exists(Step.objects.waiting().filter(pk=OuterRef("pk")))
    borrows = Exists(Loan.objects.needed().filter(batch=OuterRef("batch")))
    return Q(waits) | Q(borrows)


def _links(steps: QuerySet[Step], reader: Submitter) -> list[Link]:
    """If there are too many, those that depend on the earlier batch come first."""
    readable = Exists(Batch.objects.readable_by(reader).filter(pk=OuterRef("batch")))
    steps = steps.select_related("batch__submitter").annotate(readable=readable, depends=_depends())
    return [
        Link(
            step.pk,
            step.batch if step.readable else None,
            step.batch.submitter.username,
            step.batch.follows,
            step.earlier_id,
            step.depends,
        )
        for step in steps.order_by("-depends", "pk")[:MOST_SHOWN]
    ]
