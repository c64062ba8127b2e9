"""The run of a source. Its program runs on through the cuts, and keeps its outputs to the end."""

import asyncio
import zlib
from abc import abstractmethod

from batchyard.agent.stages.framing import bad_items, name_of
from batchyard.agent.stages.outlets import Outlet
from batchyard.agent.stages.pipes import OutPipe
from batchyard.agent.stages.programs import Program
from batchyard.agent.stages.recording import Recorder
from batchyard.agent.stages.runs import Run, Station
from batchyard.agent.stages.spool import Spool
from batchyard.stages import Mark, Orders


class SourceRun(Run):
    @property
    def owes_all_outputs(self) -> bool:
        return not self._orders.close

    async def _work(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            cutting = tasks.create_task(self._keep_cutting())
            await self._give_all()
            cutting.cancel()

    @abstractmethod
    async def _give_all(self) -> None: ...

    def _may_cut(self) -> bool:
        return self._is_save_due

    async def _keep_cutting(self) -> None:
        while True:
            await self._changes.until(self._may_cut)
            self._cut(self._orders.save)


class RepeatedRun(SourceRun):
    """Each run starts the program again, and leaves out the items that are saved."""

    def obey(self, orders: Orders) -> None:
        super().obey(orders)
        for outlet in self._outlets:
            outlet.is_held = orders.hold
            outlet.is_closed |= orders.close

    async def _give_all(self) -> None:
        self._station.folder.clear()
        with self._station.programs.start() as program:
            async with asyncio.TaskGroup() as tasks:
                for outlet, pipe in zip(self._outlets, program.outputs, strict=True):
                    tasks.create_task(self._forward(program, pipe, outlet))
                await program.finish(lambda: self._orders.close)

    async def _forward(self, program: Program, pipe: OutPipe, outlet: Outlet) -> None:
        if outlet.mark.items:
            with self._clock.stopped():  # Or the few items after these would seem to cost much.
                seen, rest = await _skip(pipe, outlet.mark.items)
            if seen != outlet.mark and not program.was_stopped:
                raise bad_items(
                    f"The source gave other items the second time: the first {outlet.mark.items:,} "
                    f"on {name_of(outlet.port, 'output')} are not those that were saved. "
                    "Make it repeat itself, or mark it with “live = true”."
                )
            await outlet.give(rest)
        await outlet.forward(pipe)


async def _skip(pipe: OutPipe, count: int) -> tuple[Mark, list[bytes]]:
    """The mark after so many items, and those that were read along with the last."""
    seen, rest = Mark(), []
    while seen.items < count and (items := await pipe.read()):
        again, rest = items[: count - seen.items], items[count - seen.items :]
        seen = Mark(seen.items + len(again), zlib.crc32(b"".join(again), seen.crc))
    return seen, rest


class LiveRun(SourceRun):
    """The program outlasts the runs, each of which reads what has been recorded of it."""

    def __init__(self, station: Station, orders: Orders, recorder: Recorder) -> None:
        super().__init__(station, orders)
        self._recorder = recorder
        self._pairs = list(zip(recorder.spools, self._outlets, strict=True))
        self._sizes_at_cut = [0] * len(self._outlets)

    @property
    def wants_save(self) -> bool:
        """Only if that would make much room: the rest is still to be given."""
        sizes = zip(self._pairs, self._sizes_at_cut, strict=True)
        return any(
            2 * spool.size >= spool.most_bytes and 4 * (outlet.size - before) >= spool.most_bytes
            for (spool, outlet), before in sizes
        )

    def _may_cut(self) -> bool:
        """After a hold or a crash it is the last, so it follows all that the program wrote."""
        if not (self._is_save_due and (self._orders.hold or self._recorder.has_crashed)):
            return self._is_save_due
        is_drained = all(outlet.mark.items == spool.end for spool, outlet in self._pairs)
        return is_drained and not self._recorder.is_recording

    def _cut(self, save: int) -> None:
        self._sizes_at_cut = [outlet.size for outlet in self._outlets]
        super()._cut(save)

    async def _give_all(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for spool, outlet in self._pairs:
                tasks.create_task(self._replay(spool, outlet))
            await self._changes.until(lambda: self._recorder.has_ended)

    async def _replay(self, spool: Spool, outlet: Outlet) -> None:
        spool.rewind(outlet.mark.items)
        while True:
            await self._changes.until(
                lambda: spool.end > outlet.mark.items or self._recorder.has_ended
            )
            if spool.end == outlet.mark.items:
                return
            await outlet.give(spool.read())
            await asyncio.sleep(0)  # With every edge dropped, nothing else would wait.
