"""How a program learns at once that jobs have ended, without asking again and again."""

import threading
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from scheduler.batches.models import Batch
from scheduler.database.prepared import Among, prepared
from scheduler.errors import NotFound
from scheduler.http import bells, turns

MAX_WAIT_SECONDS = 25
SEATS = settings.WEB_THREADS // 6
"""Threads of a web process. Waiting hosts take up to two thirds, so a sixth is always left."""


class Standing(NamedTuple):
    sequence: int
    state: str
    failed: int
    held: int
    cancelled: int

    @classmethod
    def of(cls, batch: Batch) -> "Standing":
        return cls(*(getattr(batch, name) for name in cls._fields))

    @property
    def mark(self) -> str:
        """It changes with anything but a success that a waiting program should hear of."""
        return f"{self.state}.{self.failed}.{self.held}.{self.cancelled}"


_bell = bells.Bell("arrivals")
_seating = threading.Lock()
_seated: Counter[int | None] = Counter()
_watched: Counter[int] = Counter()


def announce(batch: Batch) -> None:
    """Hurry those who wait for a batch that has changed. Only rounds are worth that."""
    if batch.in_rounds:
        transaction.on_commit(_bell.ring, robust=True)


@prepared
def _rows(ids: Collection[int]) -> QuerySet[Batch, tuple[int, int, str, int, int, int]]:
    rows = Batch.objects.visible().filter(Among("pk", ids))
    return rows.values_list("pk", "sequence", "state", "failed", "held", "cancelled")


def _standings() -> dict[int, Standing]:
    with _seating:
        ids = list(_watched)
    return {row[0]: Standing(*row[1:]) for row in _rows(ids)}


_lookout = bells.Lookout(_bell, _standings)


@contextmanager
def _seat(batch: Batch) -> Iterator[bool]:
    """Half the seats at most go to one submitter's open batches, or to all the ordinary ones."""
    party = batch.submitter_id if batch.in_rounds else None

    def count(change: int) -> None:
        _seated.update({party: change})
        _watched.update({batch.pk: change})
        if not _watched[batch.pk]:
            del _watched[batch.pk]

    with _seating:
        is_free = _seated.total() < SEATS and _seated[party] < SEATS / 2
        count(is_free)
    try:
        yield is_free
    finally:
        with _seating:
            count(-is_free)


def wait(batch: Batch, *, sequence: int, mark: str | None, seconds: float) -> str:
    """Give the batch's mark once it has reached ``sequence`` or left ``mark``, or the time is up.

    With no seat free, or nothing to come, it returns at once.
    """
    standing = Standing.of(batch)
    # A caller with no mark has not heard of the failures so far, which may be all that comes.
    mark = mark or standing._replace(failed=0, held=0, cancelled=0).mark

    def is_awaited(standing: Standing) -> bool:
        return standing.sequence >= sequence or standing.mark != mark

    if not seconds or is_awaited(standing) or (batch.has_ended and not batch.abandoned):
        return standing.mark
    with _seat(batch) as seated, turns.idle():
        heard, began = -1, monotonic()  # The bell may have rung since the batch was read.
        end = began + min(seconds, MAX_WAIT_SECONDS)
        while seated and not is_awaited(standing) and monotonic() < end:
            heard, standings = _lookout.next_look(heard, began)
            if batch.pk not in standings:
                raise NotFound("not_found", _("The batch has been deleted."))
            standing = standings[batch.pk]
    return standing.mark
