"""The record of what each submitter was entitled to, and received."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from scheduler.regulation.models import ShareSample
from scheduler.submitters import quota
from scheduler.submitters.models import Ledger, Submitter

PERIOD = timedelta(minutes=5)
KEPT = timedelta(days=31)


def _start_of(step: timedelta, moment: datetime) -> datetime:
    return moment - (moment - datetime(2000, 1, 1, tzinfo=UTC)) % step


def is_due() -> bool:
    return Ledger.objects.filter(fresh_work__gt=0).exists()


def sample(shares: Mapping[int, float], now: datetime) -> tuple[float, float]:
    """Move the work done since the last call into the record. Returns it, and the wasted part.

    A submitter is entitled to their share of all that was done while they had work to do.
    """
    busy = Ledger.objects.filter(fresh_work__gt=0).values_list("submitter", flat=True)
    ledgers = quota.lock_all(list(busy))
    if not ledgers:
        return 0, 0
    Ledger.objects.filter(submitter__in=ledgers).update(fresh_work=0, fresh_waste=0)
    work = sum(ledger.fresh_work for ledger in ledgers.values())
    # A batch can come and go between two passes.
    shares = {pk: ledger.submitter.share for pk, ledger in ledgers.items()} | dict(shares)

    period, total = _start_of(PERIOD, now), sum(shares.values())
    before = {row.submitter_id: row for row in ShareSample.objects.filter(period=period)}
    samples = []
    for pk, share in shares.items():
        so_far = before.get(pk, ShareSample())
        entitled = so_far.entitled + work * share / total
        received = so_far.received + (ledgers[pk].fresh_work if pk in ledgers else 0)
        samples.append(
            ShareSample(submitter_id=pk, period=period, entitled=entitled, received=received)
        )
    ShareSample.objects.bulk_create(
        samples,
        update_conflicts=True,
        unique_fields=["period", "submitter"],
        update_fields=["entitled", "received"],
    )
    return work, sum(ledger.fresh_waste for ledger in ledgers.values())


@dataclass
class Step:
    """Work is in seconds of one core of speed 1."""

    start: datetime
    entitled: float = 0
    received: float = 0


def history(submitter: Submitter, now: datetime, *, step: timedelta, steps: int) -> list[Step]:
    """The last ``steps`` spans, oldest first. ``step`` is a multiple of `PERIOD`."""
    first = _start_of(step, now) - (steps - 1) * step
    found = [Step(first + number * step) for number in range(steps)]
    for row in submitter.share_samples.filter(period__gte=first, period__lte=now):
        span = found[(row.period - first) // step]
        span.entitled += row.entitled
        span.received += row.received
    return found


def forget_old(now: datetime) -> None:
    ShareSample.objects.filter(period__lt=now - KEPT).delete()
