"""What the policy is told. Production fills these from rows, and the simulator keeps them.

Times are seconds on any one clock. *Work* is seconds of one core of speed 1. A *logical* time
is work per unit of share, so that submitters who get their shares stay level with each other.
"""

import math
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field

from scheduler.policy.locality import Want
from scheduler.policy.sizes import Size

SETTLING_SECONDS = 1800
"""Once a host has been on for this long, its past absences count half."""


@dataclass(slots=True)
class HostFacts:
    id: int
    cpus: int
    speed: float = 1  # Of each core.
    availability: float = 1  # The part of a job's turnaround that the host spends computing.
    reliability: float = 1  # The part of its attempts that it brings to an end.
    # What its owner asks for, in seconds. Zero asks for nothing.
    min_slack: float = 0
    shortest_job: float = 0
    longest_job: float = 0
    uptime: float = 0  # Since it was last away.
    memory_bytes: int = 0
    disk_bytes: int = 0  # Zero is unknown.
    gpus: int = 0
    is_agent: bool = True  # A BOINC client decides by itself which of its jobs run when.
    holdings: Collection[str] = ()  # The digests of the wants that it has ready.
    input_cache_bytes: int = 0  # Zero, unless its holdings include big inputs.

    @property
    def size(self) -> Size:
        return Size(self.cpus, self.memory_bytes, self.disk_bytes or math.inf, self.gpus)

    @property
    def pace(self) -> float:
        """The longer a host has been on, the likelier it is to stay."""
        absence = (1 - self.availability) * SETTLING_SECONDS / (SETTLING_SECONDS + self.uptime)
        return self.speed * (1 - absence)

    def turnaround(self, job_seconds: float) -> float:
        return job_seconds / self.pace


@dataclass(slots=True)
class BatchFacts:
    id: int
    job_seconds: float  # A job's expected run time at speed 1.
    waiting: int
    ready: int  # Waiting jobs that can be handed out now.
    running: int = 0
    copies_running: int = 0  # Live attempts beyond one for each running job.
    copies_wanted: int = 0
    done: int = 0
    cpus: int = 1
    memory_bytes: int = 0
    disk_bytes: int = 0
    gpus: int = 0
    resumable: bool = False
    priority: int = 0  # Among its submitter's batches, higher first.
    arrival: float = 0  # Its submitter's logical time when it was submitted.
    deadline: float | None = None
    deadline_is_fixed: bool = False  # Extended by hand, so it is never brought forward.
    usual_turnaround: float | None = None  # Unknown until a job has succeeded.
    allows_copies: bool = True
    is_guess: bool = False  # Nothing says how long a job takes: no result, and no estimate.
    running_for: float = 0  # The mean work of its live attempts so far, on each core.
    kind: Hashable = None  # Batches of one kind can run on the same hosts.
    quorum: int = 1  # The attempts that a job may have at once without any being a copy.
    usual_seconds: float = 0  # `job_seconds`, unless jobs that are still out have raised that.
    wants: tuple[Want, ...] = ()
    held_cpus: int = 0  # Of the hosts that held all its wants at `held_at`, when it started.
    held_at: float = 0
    is_planned: bool = False  # Its jobs and their copies go to hosts by `assigning`.
    part_of: int = 0  # The batch, if this is for only those of its jobs that have certain needs.
    only_on: int | None = None  # For a stage of a pipeline, its host, or 0 while it has none.
    is_called: bool = False  # Other stages hold their slots, and wait for this one.

    def __post_init__(self) -> None:
        self.usual_seconds = self.usual_seconds or self.job_seconds

    @property
    def batch(self) -> int:
        return self.part_of or self.id

    @property
    def size(self) -> Size:
        return Size(self.cpus, self.memory_bytes, self.disk_bytes, self.gpus)

    @property
    def awaits_trial(self) -> bool:
        """Only a result can replace a guess, so some host must try a job."""
        return self.is_guess and not self.running

    @property
    def job_work(self) -> float:
        return self.job_seconds * self.cpus

    @property
    def held_work(self) -> float:
        """What a running job is held to cost: before any result, not much more than it has."""
        if self.usual_turnaround is not None:
            return self.job_seconds * self.cpus
        return min(self.job_seconds, max(4 * self.running_for, 10)) * self.cpus


@dataclass(slots=True)
class Account:
    """A submitter with active batches. ``clock`` counts only attempts that have ended."""

    id: int
    share: float
    clock: float
    batches: list[BatchFacts] = field(default_factory=list)


@dataclass(slots=True)
class AttemptFacts:
    """A live attempt."""

    job: int
    host: HostFacts
    sent_at: float
    deadline: float | None
    heard: bool = False  # Its host is in touch, and says that it still has the attempt.
    progress: float | None = None


@dataclass(frozen=True, slots=True)
class Drain:
    """A host that makes room for a batch's wide jobs, and then keeps it for a while."""

    host: int
    batch: int
    job: Size
    since: float
    expected_at: float
    backfill_until: float  # The room is not there before, so jobs that end by then may use it.
    in_turn: bool = True  # Otherwise it is for one job, and the room is not kept.
    jobs: int = 1  # How many need room, beside those that run there.
    held_until: float | None = None  # Unknown until the room has been made.
    lapses_at: float = math.inf


@dataclass(frozen=True, slots=True)
class Outlook:
    """What the regulator leaves for dispatch. The defaults serve until it has run."""

    clock: float = 0  # The logical time of the submitters who are being served.
    slice: float = 0  # In logical time.
    credit: float = float("inf")  # In logical time.
    express_cpus: float = 0  # For each unit of share.
    fast_pace: float = 0  # A host at least this fast may take a copy.
    pace_90: float = 1  # A job's time at this pace is its T90.
    narrowest: Size | None = None  # The least that any batch under way needs of each thing.
    drains: tuple[Drain, ...] = ()
    next_turns: tuple[tuple[int, float], ...] = ()  # When submitters may next drain out of turn.

    def drain_of(self, host: int, now: float) -> Drain | None:
        return next((d for d in self.drains if d.host == host and now < d.lapses_at), None)
