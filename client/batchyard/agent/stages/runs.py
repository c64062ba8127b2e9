"""What every stage does in a run, whatever its items come from."""

import asyncio
import itertools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial

from batchyard.agent.errors import Failed
from batchyard.agent.server import Server
from batchyard.agent.stages.channels import Channel
from batchyard.agent.stages.folder import Folder
from batchyard.agent.stages.inlets import Inlet
from batchyard.agent.stages.meters import Clock
from batchyard.agent.stages.outlets import Outlet
from batchyard.agent.stages.passing import Outbox, Parcel
from batchyard.agent.stages.programs import Programs
from batchyard.agent.stages.switchboard import Callers, Switchboard
from batchyard.agent.stages.waiting import Changes
from batchyard.stages import Mark, Meter, Orders
from batchyard.wire import Assignment, FileKind, Outcome, Part

_LOOK_SECONDS = 0.05
_LOOKS_TO_SETTLE = 10


@dataclass
class Station:
    """What a stage keeps from one run to the next."""

    assignment: Assignment
    part: Part
    server: Server
    switchboard: Switchboard
    callers: Callers
    folder: Folder
    programs: Programs
    changes: Changes

    def marks_in(self, orders: Orders) -> list[Mark]:
        """One for each outlet."""
        count = len(self.part.outlets)
        return [*orders.marks, *[Mark()] * count][:count]


class Run(ABC):
    def __init__(self, station: Station, orders: Orders) -> None:
        self.number = orders.run
        self.outbox = Outbox(station.server, station.assignment, station.changes)
        self._station, self._changes, self._orders = station, station.changes, orders
        self._inlets = [Inlet(port, station.changes) for port in station.part.inlets]
        self._outlets = [
            Outlet(port, mark, orders.dropped, station.changes)
            for port, mark in zip(station.part.outlets, station.marks_in(orders), strict=True)
        ]
        self._receivers = [receiver for inlet in self._inlets for receiver in inlet.receivers]
        self._senders = [sender for outlet in self._outlets for sender in outlet.senders]
        self._clock = Clock(station.programs.cpu_seconds, station.assignment.cpus)
        self._last_cut = orders.saved
        self._has_ended = self._has_printed_much = False

    @property
    def is_done(self) -> bool:
        owes_nothing = self._has_ended and not self._is_save_due and self.outbox.is_empty
        return owes_nothing and all(sender.is_over for sender in self._senders)

    @property
    def cut_off(self) -> list[Channel]:
        return [channel for channel in (*self._receivers, *self._senders) if channel.fault]

    @property
    def wants_save(self) -> bool:
        return self._has_printed_much and bool(self._inlets)

    @property
    @abstractmethod
    def owes_all_outputs(self) -> bool:
        """Whether its last program had all the items, as an ordinary job's would."""

    def meter(self) -> Meter:
        taken = [receiver.flow for receiver in self._receivers]
        return self._clock.read(taken, [sender.flow for sender in self._senders])

    def obey(self, orders: Orders) -> None:
        self._orders = orders

    async def flow(self) -> None:
        """Until it is cancelled, or the stage fails."""
        async with asyncio.TaskGroup() as tasks:
            self._connect(tasks)
            tasks.create_task(self.outbox.keep_delivering())
            looking = tasks.create_task(self._keep_looking())
            await self._work()
            looking.cancel()
            for sender in self._senders:
                sender.end()
            self._has_ended = True
            while True:  # All its items are before the cut of any later save.
                self._changes.note()
                await self._changes.until(lambda: self._is_save_due)
                self._pass(self._orders.save)

    @abstractmethod
    async def _work(self) -> None:
        """Give all the items that there are, with the cuts between them."""

    @property
    def _is_save_due(self) -> bool:
        return self._orders.save > self._last_cut

    def _is_blocked(self) -> bool:
        return any(outlet.is_blocked for outlet in self._outlets)

    def _cut(self, save: int) -> None:
        for sender in self._senders:
            sender.cut(save)
        self._pass(save)

    def _pass(self, save: int) -> None:
        self._last_cut = save
        self.outbox.add(self._pack(Parcel(save, [outlet.mark for outlet in self._outlets])))

    def _pack(self, parcel: Parcel) -> Parcel:
        return parcel

    def _connect(self, tasks: asyncio.TaskGroup) -> None:
        station, sources = self._station, {s.edge: s.source for s in self._orders.supplies}
        call = partial(station.switchboard.call, station.assignment.batch, self.number)
        for sender in self._senders:
            tasks.create_task(sender.carry(partial(station.callers.take, self.number, sender.edge)))
        for receiver in self._receivers:
            edge = receiver.edge
            tasks.create_task(receiver.carry(partial(call, edge, sources.get(edge))))

    async def _keep_looking(self) -> None:
        for looks in itertools.count(1):
            await asyncio.sleep(_LOOK_SECONDS)
            self._look()
            if not looks % _LOOKS_TO_SETTLE:
                self._clock.settle()
                self._look_at_printed()

    def _look(self) -> None:
        starved = any(inlet.is_starved for inlet in self._inlets)
        self._clock.note(starved=starved, blocked=self._is_blocked())

    def _look_at_printed(self) -> None:
        size, most = self._station.folder.printed_bytes(), self._station.assignment.max_output_bytes
        if size > most:
            raise Failed(Outcome.OUTPUT_TOO_LARGE, FileKind.STDOUT.value)
        self._has_printed_much = 2 * size > most
        self._changes.note()
