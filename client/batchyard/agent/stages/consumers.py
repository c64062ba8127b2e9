"""The run of a stage that reads: one program for each stretch of items between two cuts."""

import asyncio
from dataclasses import replace

from batchyard.agent.stages.channels import WIDE_WINDOW_BYTES
from batchyard.agent.stages.framing import bad_items, name_of
from batchyard.agent.stages.inlets import Inlet
from batchyard.agent.stages.passing import Parcel
from batchyard.agent.stages.pipes import InPipe
from batchyard.agent.stages.runs import Run


class ConsumerRun(Run):
    @property
    def owes_all_outputs(self) -> bool:
        return not self._last_cut

    async def _work(self) -> None:
        self._station.folder.clear()
        while True:
            # A stretch with no items needs no program, unless it may be all that there is.
            if not self._last_cut or await self._next_with_items():
                await self._work_through_stretch()
            if not (save := max(inlet.pass_cut() for inlet in self._inlets)):
                return
            self._cut(save)

    async def _next_with_items(self) -> Inlet | None:
        """None if all have come to the cut."""
        inlets = self._inlets
        await self._changes.until(
            lambda: any(i.has_items for i in inlets) or all(i.is_at_cut for i in inlets)
        )
        return next((inlet for inlet in inlets if inlet.has_items), None)

    async def _work_through_stretch(self) -> None:
        with self._station.programs.start() as program:
            async with asyncio.TaskGroup() as tasks:
                feeds = list(map(tasks.create_task, map(self._feed, self._inlets, program.inputs)))
                for outlet, pipe in zip(self._outlets, program.outputs, strict=True):
                    tasks.create_task(outlet.forward(pipe))
                await program.finish()
                for feed in feeds:
                    feed.cancel()
            unread = next((pipe for pipe in program.inputs if pipe.unread_items()), None)
        if left := unread or await self._next_with_items():
            raise bad_items(
                f"The program ended without reading all the items on {name_of(left.port, 'input')}."
                " Have it read to the end, as “head -n 5; cat > /dev/null” does."
            )

    async def _feed(self, inlet: Inlet, pipe: InPipe) -> None:
        await inlet.feed(pipe, self._is_blocked)
        self._clock.settle()  # Its time on the CPU cannot be asked for once it has ended.
        await pipe.end()

    def _pack(self, parcel: Parcel) -> Parcel:
        folder, self._has_printed_much = self._station.folder, False
        patterns = folder.present_outputs()
        if any(receiver.flow.items for receiver in self._receivers):
            folder.tell_of_missing_outputs()
        return replace(parcel, aside=folder.set_aside(patterns), patterns=tuple(patterns))

    def _look(self) -> None:
        super()._look()
        starved = next((inlet for inlet in self._inlets if inlet.is_starved), None)
        if starved and not self._is_blocked():
            self._make_way_for(starved)

    def _make_way_for(self, starved: Inlet) -> None:
        for inlet in self._inlets:
            inlet.widen()
            if inlet.is_full:
                full, empty = name_of(inlet.port, "input"), name_of(starved.port, "input")
                self._station.folder.say(
                    f"{WIDE_WINDOW_BYTES // 2**20} MiB are waiting on {full}, and nothing on "
                    f"{empty}. If both come from one source, the program must read them in step."
                )
