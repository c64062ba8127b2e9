"""The program of a live source, which is read into spools whether or not a run is going."""

import asyncio

from batchyard.agent.errors import Failed
from batchyard.agent.stages.pipes import OutPipe
from batchyard.agent.stages.programs import Exited, Program
from batchyard.agent.stages.runs import Station
from batchyard.agent.stages.spool import Spool
from batchyard.agent.stages.waiting import first_of
from batchyard.stages import Orders


class Recorder:
    """``orders`` are those of its first run."""

    def __init__(self, station: Station, orders: Orders) -> None:
        self.spools = [
            Spool(station.folder.new_path("spool"), port, mark.items)
            for port, mark in zip(station.part.outlets, station.marks_in(orders), strict=True)
        ]
        self.is_recording = self.has_ended = self.has_crashed = False
        self._station, self._changes, self._orders = station, station.changes, orders

    def obey(self, orders: Orders) -> None:
        self._orders = orders
        for spool, mark in zip(self.spools, self._station.marks_in(orders), strict=True):
            spool.forget(mark.items)

    async def keep_recording(self) -> None:
        """A failure ends the stage, and so its spools. It waits until their items are saved."""
        try:
            await self._record_to_end()
        except Exception as error:
            if isinstance(first_of(error), Exited | Failed):
                self.is_recording, self.has_crashed = False, True
                self._changes.note()
                await self._changes.until(lambda: self._orders.released or self._is_all_saved())
            raise

    def _is_all_saved(self) -> bool:
        return not any(spool.size for spool in self.spools)

    async def _record_to_end(self) -> None:
        while not self.has_ended:
            await self._changes.until(lambda: self._orders.close or not self._orders.hold)
            self.has_ended = self._orders.close or await self._record()
            self._changes.note()

    async def _record(self) -> bool:
        """Says whether the program ended by itself."""
        self.is_recording, given = True, self.spools[0].end if self.spools else 0
        with self._station.programs.start(BATCHYARD_SAVED_ITEMS=str(given)) as program:
            async with asyncio.TaskGroup() as tasks:
                pairs = zip(self.spools, program.outputs, strict=True)
                fills = [tasks.create_task(self._fill(*pair, program)) for pair in pairs]
                try:
                    await program.finish(lambda: self._orders.hold or self._orders.close)
                except Exited:
                    for pipe in program.outputs:
                        pipe.end(keep_rest=False)
                    await asyncio.gather(*fills)
                    raise
        self.is_recording = False
        return not program.was_stopped

    async def _fill(self, spool: Spool, pipe: OutPipe, program: Program) -> None:
        while items := await pipe.read():
            spool.append(items)
            self._changes.note()
            # The save that would make room may be waiting for what is left in the pipe.
            await self._changes.until(lambda: spool.has_room or program.has_ended)
