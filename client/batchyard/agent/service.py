"""The agent's threads, from start to stop."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from batchyard.agent.attempt import Attempt
from batchyard.agent.board import Board
from batchyard.agent.cache import Cache
from batchyard.agent.controls import Companion
from batchyard.agent.conversation import Conversation
from batchyard.agent.datasets.showing import Showing
from batchyard.agent.datasets.store import Datasets
from batchyard.agent.disk import Disk
from batchyard.agent.environments.keeper import Keeper
from batchyard.agent.environments.store import Store
from batchyard.agent.environments.tools import Tools
from batchyard.agent.errors import Abandoned, Fatal
from batchyard.agent.execution import Executor
from batchyard.agent.freezer import Freezer
from batchyard.agent.gauges.panel import Panel
from batchyard.agent.gpus import Gpu
from batchyard.agent.holdings import Holdings
from batchyard.agent.peers.exchange import Exchange
from batchyard.agent.prefetching import Prefetcher
from batchyard.agent.processes import Processes
from batchyard.agent.resumable import GRACE_SECONDS
from batchyard.agent.runners import Runners
from batchyard.agent.server import Server
from batchyard.agent.stages.stage import Stages
from batchyard.agent.stages.switchboard import Switchboard
from batchyard.agent.steering import Steering
from batchyard.agent.upload import upload
from batchyard.agent.warm.pool import Workers
from batchyard.agent.watcher import Watcher
from batchyard.agent.workdir import WorkDir
from batchyard.wire import Machine, Report

log = logging.getLogger(__name__)

_UPLOADERS = 3
_LOOK_SECONDS = 0.25
_FAREWELL_SECONDS = 2.0
_UNHURRIED_SECONDS = 5.0
_GOODBYE_SECONDS = 0.5
"""How long a signal waits for the server to hear a goodbye, with nothing else to report."""
_ECHO_SECONDS = 2.0
"""A cluster may pass one stop on twice: to the agent, and through the script that started it."""


def on_stop_signal(action: Callable[[], object]) -> None:
    numbers = [signal.SIGTERM, signal.SIGINT]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Respect nohup.
        numbers.append(signal.SIGHUP)
    for number in numbers:
        signal.signal(number, lambda *_: action())


def _empty(*stores: Cache | Store) -> None:
    for store in stores:
        store.empty()


class Service:
    def __init__(
        self,
        server: Server,
        workdir: WorkDir,
        machine: Machine,
        cache_size: int,
        *,
        runners: Runners,
        tools: Tools,
        gpus: Sequence[Gpu] = (),
        datasets: Sequence[tuple[str, Path]] = (),
        peers: Exchange | None = None,
        companions: Sequence[Companion] = (),
        wall_seconds: float | None = None,
        idle_seconds: float | None = None,
        cpu_percent: int = 100,
    ) -> None:
        self._server = server
        self._workdir = workdir
        self._slots = machine.cpus
        self._companions = companions
        self._board = board = Board(machine, gpus, cpu_percent)
        holdings = Holdings()
        built = Store(workdir.path / "environments", cache_size, partial(holdings.note, "env"))
        self._cache = cache = Cache(workdir.cache, cache_size, server, holdings, peers)
        self._peers = peers
        self._datasets = Datasets(workdir.path / "datasets", cache, holdings, datasets)
        disk = Disk(
            workdir.path, make_room=partial(_empty, cache, built), spare_bytes=lambda: cache.size
        )
        self._workers = workers = Workers(workdir.path / "warm-workers", machine)
        freezer = Freezer(board.running)
        self._watcher = watcher = Watcher(board, freezer, server, self._start)
        self._prefetcher = prefetcher = Prefetcher(server, cache, self._start)
        self._gauges = gauges = Panel(board, peers, cpu_percent)
        self._conversation = Conversation(
            server,
            board,
            machine,
            workdir.attempts,
            disk,
            watcher.evict,
            holdings,
            workers,
            peers,
            prefetcher,
            gauges,
        )
        self.controls = Steering(
            board, freezer, watcher, self._conversation, wall_seconds, idle_seconds
        )
        processes = Processes(workdir.identity, runners, workers)
        environments = Keeper(built, tools, runners, server, processes.job)
        showing = Showing(self._datasets, runners)
        stages = Stages(server, processes, Switchboard(peers))
        self._executor = Executor(cache, disk, processes, watcher, environments, showing, stages)
        # Unlike an Event, a SimpleQueue is safe to use from a signal handler.
        self._endings: SimpleQueue[Exception | None] = SimpleQueue()

    def run(self) -> None:
        """Work until it is time to leave, or raise the error that made it impossible."""
        on_stop_signal(lambda: self._endings.put(None))
        self._recover()
        helpers = [self._clean_up, self._conversation.listen_for_news, self._watcher.keep_watch]
        helpers += [self._workers.keep_tending, self._datasets.keep_patrolling]
        helpers += [self._prefetcher.keep_fetching, *self._gauges.chores]
        helpers += [partial(companion, self.controls) for companion in self._companions]
        helpers += [partial(self._peers.keep_serving, self._cache.open)] if self._peers else []
        for work in [self._run_jobs] * self._slots + [self._upload] * _UPLOADERS + helpers:
            self._start(work)
        syncing = self._start(self._conversation.keep_in_sync)
        farewell, error = self._wait_for_the_end()
        seconds = self.controls.seconds_to_leave_in()
        farewell = min(farewell, seconds / 4)
        if not isinstance(error, Fatal) and self._board.has_resumable():
            self._deliver_checkpoints(seconds - 2 * farewell)
        self._board.halt()
        syncing.join(farewell)
        self._executor.processes.close()
        if error:
            raise error
        log.info("Stopped.")

    def _wait_for_the_end(self) -> tuple[float, Exception | None]:
        """Returns how long the last sync may take, and the error if it was one that came."""
        while not self.controls.is_time_to_leave():
            with suppress(Empty):
                error = self._endings.get(timeout=_LOOK_SECONDS)
                idle = self._board.idle_seconds() is not None
                return _GOODBYE_SECONDS if idle else _FAREWELL_SECONDS, error
        return _UNHURRIED_SECONDS, None

    def _deliver_checkpoints(self, seconds: float) -> None:
        """What is not delivered in time stays in the work folder, for the next start."""
        log.info("Saving checkpoints, for up to %.0f s. Stop it again to skip that.", seconds)
        began = time.monotonic()
        self.controls.close()
        self._watcher.evict(grace=min(GRACE_SECONDS, seconds / 2))
        while self._board.has_resumable() and time.monotonic() < began + seconds:
            with suppress(Empty):
                error = self._endings.get(timeout=_LOOK_SECONDS / 5)
                if error or time.monotonic() > began + _ECHO_SECONDS:
                    return

    def _recover(self) -> None:
        for folder in filter(lambda path: path.is_dir(), self._workdir.attempts.iterdir()):
            attempt = Attempt(folder.name, folder)
            self._board.adopt(attempt, attempt.recover())

    def _start(self, work: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                work()
            except Exception as error:
                self._endings.put(error)

        # Daemons, so that a stalled connection cannot hold up the exit.
        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def _run_jobs(self) -> None:
        while task := self._board.take():
            report: Report | None
            try:
                report = self._executor.run(task)
            except Abandoned:
                report = task.attempt.cut_short() if task.attempt.ending else None
            self._board.ran(task, report)

    def _upload(self) -> None:
        while True:
            attempt, report = self._board.uploads.get()
            try:
                self._board.uploaded(attempt, upload(self._server, attempt, report))
            except Abandoned:
                self._board.uploaded(attempt, None)

    def _clean_up(self) -> None:
        while attempt := self._board.trash.get():
            attempt.remove()
            self._board.removed(attempt)
