"""Getting what a stage has made before a cut to the server, while its items flow on."""

from collections import deque
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from batchyard.agent.attempt import Attempt
from batchyard.agent.errors import Failed
from batchyard.agent.outputs import collect_outputs, collect_printed
from batchyard.agent.server import Server
from batchyard.agent.stages.waiting import Changes, Helper
from batchyard.agent.upload import upload
from batchyard.stages import Mark, Passed
from batchyard.wire import Assignment, Outcome, OutputFile, Report

_TRIES = 3


@dataclass
class Parcel:
    """The files that ``patterns`` name are in the folder of the stand-in ``aside``."""

    save: int
    marks: list[Mark]
    aside: Attempt | None = None
    patterns: tuple[str, ...] = ()


class Outbox:
    def __init__(self, server: Server, assignment: Assignment, changes: Changes) -> None:
        self.passed: Passed | None = None
        """For the next status. Its big files are at the server."""
        self._server, self._assignment, self._changes = server, assignment, changes
        self._parcels: deque[Parcel] = deque()
        self._was_taken = False

    @property
    def is_empty(self) -> bool:
        return not self._parcels

    def add(self, parcel: Parcel) -> None:
        self._parcels.append(parcel)
        self._changes.note()

    def answered(self, *, taken: bool) -> None:
        """If it was not taken, the server lacks some of its files."""
        self.passed, self._was_taken = None, taken
        self._changes.note()

    async def keep_delivering(self) -> None:
        try:
            while True:
                await self._changes.until(lambda: self._parcels)
                await self._deliver(self._parcels[0])
                self._discard_first()
                self._changes.note()
        finally:
            while self._parcels:
                self._discard_first()

    async def _deliver(self, parcel: Parcel) -> None:
        for _ in range(_TRIES):
            with Helper() as helper:
                files = await helper.do(partial(self._upload, parcel))
            self.passed = Passed(parcel.save, files, parcel.marks)
            self._changes.note()
            await self._changes.until(lambda: not self.passed)
            if self._was_taken:
                return
        raise Failed(Outcome.HOST_ERROR, "The uploads keep getting lost.")

    def _upload(self, parcel: Parcel) -> list[OutputFile]:
        if not (aside := parcel.aside):
            return []
        files = collect_outputs(aside, replace(self._assignment, outputs=list(parcel.patterns)))
        files += collect_printed(aside, self._assignment)
        sent = upload(self._server, aside, Report(aside.id, Outcome.EXITED, files=files))
        if sent.outcome is not Outcome.EXITED:
            raise Failed(sent.outcome, sent.detail)
        return files

    def _discard_first(self) -> None:
        if aside := self._parcels.popleft().aside:
            aside.cancelled.set()
            aside.remove()
