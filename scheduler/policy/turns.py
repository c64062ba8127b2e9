"""Who is served next: submitters take turns, and each one's batches take turns."""

from collections import Counter, deque
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import count

MAX_BATCHES = 20
"""Batches served in one request, which bounds the rows that the request locks."""


@dataclass(frozen=True)
class Queue:
    """A batch with jobs ready. A lower turn means served longer ago."""

    batch: int
    submitter: int
    submitter_turn: int
    turn: int
    ready: int
    cpus: int = 1
    memory_bytes: int = 0


@dataclass(frozen=True)
class Pick:
    """One job from a batch, and the turn that the batch and its submitter have after it."""

    batch: int
    turn: int


@dataclass(frozen=True)
class Room:
    """What a host has free now, and how many jobs it wants queued beyond that."""

    cpus: int
    memory_bytes: int
    ahead: int = 0

    def after(self, cpus: int, memory_bytes: int) -> "Room | None":
        """What is left once a job is taken, or None if there is no room for it."""
        if cpus <= self.cpus and memory_bytes <= self.memory_bytes:
            return Room(self.cpus - cpus, self.memory_bytes - memory_bytes, self.ahead)
        return replace(self, ahead=self.ahead - 1) if self.ahead > 0 else None


def take_turns(queues: Collection[Queue], room: Room, limit: int) -> list[Pick]:
    """Where each of up to ``limit`` jobs comes from, in order."""
    turns = count(1 + max((max(q.turn, q.submitter_turn) for q in queues), default=0))
    lines: dict[int, deque[Queue]] = {}
    for queue in sorted(queues, key=lambda q: (q.submitter_turn, q.turn, q.batch)):
        lines.setdefault(queue.submitter, deque()).append(queue)
    waiting = deque(lines.values())
    picks: list[Pick] = []
    taken: Counter[int] = Counter()

    while waiting and len(picks) < limit:
        line = waiting[0]
        queue = line.popleft()
        left = room.after(queue.cpus, queue.memory_bytes)
        may_join = queue.batch in taken or len(taken) < MAX_BATCHES
        if left and may_join and taken[queue.batch] < queue.ready:
            room = left
            picks.append(Pick(queue.batch, next(turns)))
            taken[queue.batch] += 1
            line.append(queue)
            waiting.rotate(-1)
        elif not line:
            waiting.popleft()
    return picks
