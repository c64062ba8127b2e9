"""Telling a host which of its idle warm workers no job will come for."""

from batchyard import wire
from scheduler.batches.models import Batch


def unneeded(warm: list[int]) -> list[int]:
    """Those of these batches that have ended, are paused or are gone."""
    if not (asked := {pk for pk in warm[: wire.MAX_ATTEMPTS] if 0 < pk < 2**63}):
        return []
    going_on = Batch.objects.active().filter(pk__in=asked, warm=True)
    return sorted(asked.difference(going_on.values_list("pk", flat=True)))
