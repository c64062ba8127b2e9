"""Which faults a seed stands for, and the meeting of each with its moment."""

import random
import threading
from dataclasses import dataclass, field
from itertools import islice

PHASES = ("upload", "preparation", "dispatch", "reporting", "packaging")
SERVICES = ("postgresql", "redis")
VICTIMS = ("web", "worker", "beat", "server", "agent", *SERVICES)
MISHAPS = ("drop", "repeat", "delay")
KINDS = (*VICTIMS, *MISHAPS)
ARMED = 5
"""So many of the next faults lie in wait at once, so that a rare phase holds up no other."""


@dataclass(eq=False)
class Fault:
    kind: str
    phase: str
    luck: float
    """From 0 to 1: how far into its moment it strikes, or how long it lasts."""
    moment: float = 0
    """The seconds for which what it met is likely to go on."""
    agent: str | None = None
    """The agent whose request it met."""
    struck: threading.Event = field(default_factory=threading.Event)


def deal(count, seed, kinds=KINDS, phases=PHASES):
    """Rounds in which each kind comes once. As many rounds as phases give every pair."""
    dice = random.Random(seed)

    def rounds():
        while True:
            kind_order, phase_order = (dice.sample(each, len(each)) for each in (kinds, phases))
            for turn in range(len(phases)):
                pairs = [(kind, (at + turn) % len(phases)) for at, kind in enumerate(kind_order)]
                for kind, phase in dice.sample(pairs, len(pairs)):
                    yield Fault(kind, phase_order[phase], dice.random())

    return list(islice(rounds(), count))


class Ambush:
    """The faults that have yet to happen. The proxy springs them, one at a time."""

    def __init__(self, faults):
        self.waiting = list(faults)
        self._changed = threading.Condition()
        self._open = False
        self._sprung = None

    def next(self, seconds):
        """Wait for a fault's moment to come, and return it, or None if none came."""
        with self._changed:
            self._open, self._sprung = True, None
            self._changed.wait_for(lambda: self._sprung, seconds)
            self._open = False
            return self._sprung

    def spring(self, phase, kinds, moment, agent=None):
        """``phase`` is under way. Returns the fault, of one of ``kinds``, that it meets."""
        with self._changed:
            for fault in self.waiting[:ARMED] if self._open else []:
                if fault.phase == phase and fault.kind in kinds:
                    self.waiting.remove(fault)
                    self._open, self._sprung = False, fault
                    fault.moment, fault.agent = moment, agent
                    self._changed.notify()
                    return fault
        return None
