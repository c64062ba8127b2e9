"""One stage, from its first status to its release: asking for orders, and following them."""

import asyncio
import logging
import signal
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from batchyard.agent.attempt import Task
from batchyard.agent.errors import Failed, Refused, Unavailable
from batchyard.agent.processes import Processes
from batchyard.agent.runners.base import Ending
from batchyard.agent.server import Server, backoff
from batchyard.agent.stages.channels import Channel
from batchyard.agent.stages.consumers import ConsumerRun
from batchyard.agent.stages.folder import Folder
from batchyard.agent.stages.programs import Exited, Programs
from batchyard.agent.stages.recording import Recorder
from batchyard.agent.stages.runs import Run, Station
from batchyard.agent.stages.sources import LiveRun, RepeatedRun
from batchyard.agent.stages.switchboard import Callers, Switchboard
from batchyard.agent.stages.waiting import Changes, Helper, first_of
from batchyard.stages import Orders, Status
from batchyard.wire import Outcome, Part

log = logging.getLogger(__name__)

_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.02, 5.0


@dataclass
class Stages:
    server: Server
    processes: Processes
    switchboard: Switchboard

    def run(self, task: Task, part: Part) -> Ending:
        """As `Processes.run`. Afterwards the assignment has the outputs that are still owed."""
        return asyncio.run(self._run(task, part))

    async def _run(self, task: Task, part: Part) -> Ending:
        changes, folder = Changes(), Folder(task, [*part.inlets, *part.outlets])
        programs, callers = Programs(task, part, self.processes, folder, changes), Callers(changes)
        station = Station(
            task.assignment, part, self.server, self.switchboard, callers, folder, programs, changes
        )
        edges = [edge for port in part.outlets for edge in port.edges]
        with ExitStack() as stack:
            stack.enter_context(self.switchboard.sending(task.assignment.batch, edges, callers))
            stack.callback(setattr, task.attempt, "process", None)
            task.attempt.process = programs
            ending = await Stage(task, station).serve()
        if isinstance(ending, Exited):
            return ending.code, programs.peak_bytes() or None
        if isinstance(ending, Failed) and ending.outcome is Outcome.BAD_ITEMS:
            folder.say(ending.detail)
        raise ending


class Stage:
    def __init__(self, task: Task, station: Station) -> None:
        self._task, self._station, self._changes = task, station, station.changes
        self._orders = Orders()
        self._run: Run | None = None
        self._recorder: Recorder | None = None
        self._told_of: list[Channel] = []

    async def serve(self) -> Exception:
        """Returns what ended it, once all its tasks and its program have ended too."""
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._keep_asking())
                tasks.create_task(self._keep_running(tasks))
                await self._changes.until(self._task.attempt.cancelled.is_set)
                raise Exited(-signal.SIGKILL)
        except ExceptionGroup as group:
            return first_of(group)

    async def _keep_running(self, stages_tasks: asyncio.TaskGroup) -> None:
        while True:
            await self._changes.until(lambda: self._orders.run)
            if self._station.part.live and not self._recorder:
                self._recorder = Recorder(self._station, self._orders)
                stages_tasks.create_task(self._recorder.keep_recording())
            await self._follow(self._new_run())

    def _new_run(self) -> Run:
        if self._recorder:
            return LiveRun(self._station, self._orders, self._recorder)
        kind = ConsumerRun if self._station.part.inlets else RepeatedRun
        return kind(self._station, self._orders)

    async def _follow(self, run: Run) -> None:
        self._run = run
        run.obey(self._orders)
        async with asyncio.TaskGroup() as tasks:
            flowing = tasks.create_task(run.flow())
            self._changes.note()
            await self._changes.until(lambda: self._orders.run != run.number)
            self._run = None
            flowing.cancel()
        self._changes.note()

    async def _keep_asking(self) -> None:
        with Helper() as helper:
            while True:
                news, seconds = await self._ask_patiently(helper)
                await asyncio.sleep(_SHORTEST_PAUSE_SECONDS)
                await self._changes.until(partial(self._has_news_since, news), seconds)

    async def _ask_patiently(self, helper: Helper) -> tuple[object, float]:
        """The items flow on meanwhile. Returns what the server knows, and when to ask again."""
        pauses = backoff(_LONGEST_PAUSE_SECONDS)
        while True:
            news, run, status = self._news(), self._run, self._status()
            if run:
                status.meter = run.meter()
                self._tell_of_faults(run)
            try:
                ask = partial(self._station.server.stage, self._task.attempt.id, status)
                orders = await helper.do(ask)
            except Unavailable as error:
                _give_up_if_hopeless(error, status)
                await asyncio.sleep(next(pauses))
            else:
                self._obey(orders, run, status)
                return news, orders.ask_again_seconds if orders else 0

    def _status(self) -> Status:
        crashed = bool(self._recorder and self._recorder.has_crashed)
        if not (run := self._run):
            return Status(crashed=crashed)
        return Status(
            run.number,
            passed=run.outbox.passed,
            done=run.is_done,
            cut_off=[channel.edge for channel in run.cut_off],
            wants_save=run.wants_save,
            crashed=crashed,
        )

    def _news(self) -> object:
        """A caller of a later run is news too: there are orders to fetch."""
        return self._status(), self._station.callers.newest_run > self._orders.run

    def _has_news_since(self, news: object) -> bool:
        return self._news() != news

    def _obey(self, orders: Orders | None, run: Run | None, status: Status) -> None:
        """There are no orders if the server lacks the files that ``run`` has passed."""
        if run and status.passed and (not orders or orders.taken >= status.passed.save):
            run.outbox.answered(taken=bool(orders))
        if not orders:
            return
        if run and status.done and orders.released:
            self._leave(run)
        self._orders = orders
        if self._recorder:
            self._recorder.obey(orders)
        if self._run and self._run.number == orders.run:
            self._run.obey(orders)
        self._changes.note()

    def _leave(self, run: Run) -> None:
        if not run.owes_all_outputs:
            outputs = self._station.folder.present_outputs()
            self._task.assignment = replace(self._task.assignment, outputs=outputs)
        raise Exited(0)

    def _tell_of_faults(self, run: Run) -> None:
        for channel in run.cut_off:
            if channel not in self._told_of:
                job, edge = self._task.assignment.job, channel.edge
                log.info("Edge %s of the stage %r is cut off: %s.", edge, job, channel.fault)
        self._told_of = run.cut_off


def _give_up_if_hopeless(error: Unavailable, status: Status) -> None:
    if not isinstance(error, Refused) or error.status not in (400, 413, 422):
        return
    if error.status == 413 and status.passed and status.passed.files:
        largest = max(status.passed.files, key=lambda file: file.size)
        raise Failed(Outcome.OUTPUT_TOO_LARGE, largest.name or largest.kind.value)
    raise Failed(Outcome.HOST_ERROR, str(error))
