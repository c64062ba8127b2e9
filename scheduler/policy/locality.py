"""Preferring the hosts that already hold what a batch wants, such as its datasets or big inputs.

Nothing here bars a host for long. Whatever gives way to a holder gives way by no more than the
time that the fetching would take, so a wrong bet costs at most that time again.
"""

import math
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, NamedTuple

from batchyard.wire import INPUT

if TYPE_CHECKING:
    from scheduler.policy.facts import BatchFacts, HostFacts

BYTES_A_SECOND = 50e6
"""What a host is taken to fetch and check."""
LEAST_SECONDS = 2.0
"""Enough for an idle host to hear of a batch and ask for it."""


class Want(NamedTuple):
    """Something that a host gets once, and keeps for all the jobs that need it."""

    kind: str  # One of `Machine.keeps`.
    digest: str
    bytes: int = 0
    seconds: float = 0  # To make it ready, beside fetching the bytes.

    @property
    def is_soft(self) -> bool:
        """Any host can fetch an ordinary input, whatever it keeps, so that bars none."""
        return self.kind == INPUT


def lacking(wants: Iterable[Want], holdings: Collection[str]) -> list[Want]:
    return [want for want in wants if want.digest not in holdings]


def bytes_to_fetch(wants: Iterable[Want], holdings: Collection[str]) -> int:
    """Of what a host must have room to keep."""
    return sum(want.bytes for want in lacking(wants, holdings) if not want.is_soft)


def setup_seconds(batch: "BatchFacts", host: "HostFacts") -> float:
    """How much later the batch's first job would start on this host than on a holder.

    A host that does not say which inputs it holds, or could not keep one, may as well have it.
    """
    return sum(
        LEAST_SECONDS + want.seconds + want.bytes / BYTES_A_SECOND
        for want in lacking(batch.wants, host.holdings)
        if not want.is_soft or want.bytes <= host.input_cache_bytes
    )


def left_to_holders(batch: "BatchFacts", setup: float, now: float) -> int:
    """The waiting jobs that other hosts would start within the ``setup`` seconds of this one.

    Slots that run the batch count for as long as they get on. Other holders may be busy with
    anything, so they count only while the batch is younger than that.
    """
    # A quorum may be waiting for just this host, and rounds go on for longer than any fetch.
    if batch.quorum > 1 or batch.is_planned:
        return 0
    # While nobody has an input, hosts that start together get it in the time of one.
    if not (batch.held_cpus or batch.done) and all(want.is_soft for want in batch.wants):
        return 0
    head_start = max(batch.held_at + setup - now, 0)
    unused = max(batch.held_cpus // max(batch.cpus, 1) - batch.running, 0) if head_start else 0
    job_seconds = max(batch.job_seconds, batch.running_for, 0.01)
    # What runs includes what hosts have queued, so it ends at the pace of whole turnarounds.
    turnaround = max(job_seconds, batch.usual_turnaround or 0)
    by_running = batch.running * math.floor(setup / turnaround)
    return by_running + unused * math.ceil(head_start / job_seconds)


def may_copy(batch: "BatchFacts", setup: float) -> bool:
    """A straggler may only be fetching, and a second host would fetch no sooner."""
    return batch.running_for >= setup
