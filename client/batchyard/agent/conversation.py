"""The running exchange with the server: syncs, and the long poll that prompts them."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from batchyard import wire
from batchyard.agent import milestones, progress
from batchyard.agent.attempt import Attempt, Task
from batchyard.agent.board import Board
from batchyard.agent.deadlines import Deadlines
from batchyard.agent.disk import Disk
from batchyard.agent.errors import Banned, Unavailable
from batchyard.agent.gauges.panel import Panel
from batchyard.agent.holdings import Holdings
from batchyard.agent.live_logs import LiveLogs
from batchyard.agent.peers.exchange import Exchange
from batchyard.agent.prefetching import Prefetcher
from batchyard.agent.server import Server, backoff
from batchyard.agent.warm.pool import Workers
from batchyard.names import path_fault

log = logging.getLogger(__name__)

_WIND_DOWN_SECONDS = 1.0
_SHORTEST_POLL_SECONDS = 0.1
_BANNED_SECONDS = 30
_LONGEST_PAUSE_SECONDS = 5.0
"""Between tries in an outage. It is well inside the lease, so a brief one costs no running job."""


class Conversation:
    def __init__(
        self,
        server: Server,
        board: Board,
        machine: wire.Machine,
        attempts: Path,
        disk: Disk,
        evict: Callable[[Collection[str]], None],
        holdings: Holdings,
        workers: Workers,
        peers: Exchange | None,
        prefetcher: Prefetcher,
        gauges: Panel,
    ) -> None:
        self._server = server
        self._board = board
        self._machine = machine
        self._described: wire.Machine | None = None
        self._holdings = holdings
        self._told_of: list[str] | None = None
        self._evict = evict
        self._workers = workers
        self._peers = peers
        self._prefetcher = prefetcher
        self._gauges = gauges
        self._has_worked = False
        self._attempts = attempts
        self._disk = disk
        self._news = 0
        self._given_work_at = 0.0
        self._longest_pause = _LONGEST_PAUSE_SECONDS
        self._deadlines = Deadlines()
        self._logs = LiveLogs()
        self._synced = threading.Event()

    def keep_in_sync(self) -> None:
        """Sync until the board is halted, then try once to say what became of all, and goodbye."""
        while not self._board.halted.is_set():
            self._sync_patiently()
            self._board.wait_for_reason_to_sync()
        self._board.wind_down(_WIND_DOWN_SECONDS)
        with suppress(Unavailable):
            self._sync()
            while self._board.has_reports():
                self._sync()

    def describe(self, machine: wire.Machine) -> None:
        self._machine = machine
        self._board.sync_now()

    def listen_for_news(self) -> None:
        pauses = backoff(self._longest_pause)
        while self._synced.wait():
            began = time.monotonic()
            try:
                answer = self._server.wait(self._news)
            except Unavailable:
                time.sleep(next(pauses))
                continue
            pauses = backoff(self._longest_pause)
            if answer.news != self._news:
                self._synced.clear()
                self._board.sync_now()
                self._synced.wait()
            # News that keeps coming must not keep a host asking, unless it is about its own work.
            shortest = 0 if self._given_work_at > began else _SHORTEST_POLL_SECONDS
            time.sleep(max(0, answer.pause_seconds, began + shortest - time.monotonic()))

    def _sync_patiently(self) -> None:
        for tries, pause in enumerate(backoff(self._longest_pause)):
            try:
                self._sync()
            except Unavailable as error:
                if not tries:
                    log.warning("%s Trying until it answers.", error)
                if banned := isinstance(error, Banned):
                    self._synced.clear()
                    self._board.drop_all()
                if self._board.halted.wait(_BANNED_SECONDS if banned else pause):
                    return
            else:
                if tries:
                    log.info("%s is answering again.", self._server.url)
                return

    def _sync(self) -> None:
        request = wire.SyncRequest(wire.VERSION, secrets.token_hex(16))
        request.trouble = wire.DISK_FULL if self._disk.is_full() else ""
        request.free_disk_bytes = self._disk.free_bytes()
        self._board.fill(request)
        if (machine := self._machine) is not self._described:
            request.machine = machine
        if (holdings := self._holdings.digests) != self._told_of:
            request.holdings = holdings
        request.warm = self._workers.settled_batches()
        if request.trouble:
            self._workers.dismiss()
        lent = {a.id: a.worker.folder for a in self._board.running() if a.worker}
        for held in request.held:
            if held.started:
                held.progress = progress.read(lent.get(held.attempt, self._attempts / held.attempt))
        request.logs = self._logs.pieces([a for a in self._board.running() if a.process])
        request.peer = self._peers.listener.describe() if self._peers else None
        self._gauges.fill(request)
        began = time.monotonic()
        reply = self._server.sync(request)
        self._board.answered_in(time.monotonic() - began)
        # A crowd of idle hosts that was told to call seldom must not rush a server that is back.
        idle = not (request.held or reply.work)
        self._longest_pause = max(_LONGEST_PAUSE_SECONDS, reply.ask_again_seconds if idle else 0)
        self._logs.note(request, reply)
        if self._peers:
            self._peers.server_has_relays = reply.relays
        self._deadlines.note(request, reply, time.monotonic())
        self._described, self._told_of = machine, holdings
        self._board.settle(request, reply, self._new_tasks(reply))
        self._workers.dismiss(reply.cool)
        self._prefetcher.note(request, reply)
        self._gauges.note(request, reply)
        if reply.evict:
            self._evict(reply.evict)
        if reply.work:
            self._given_work_at = time.monotonic()
        if reply.work and not self._has_worked:
            self._has_worked = True
            log.info(milestones.WORKED)
        self._news = reply.news
        self._synced.set()

    def _new_tasks(self, reply: wire.SyncReply) -> list[Task]:
        tasks = []
        for name, assignment in {work.attempt: work for work in reply.work}.items():
            if path_fault(name) or "/" in name:
                log.error("Ignoring attempt %r: its id is not a safe folder name.", name)
            elif not self._board.knows(name):
                attempt = Attempt(name, self._attempts / name, urgent=assignment.urgent)
                attempt.resumable = assignment.resuming is not None
                with suppress(OSError):  # The slot meets the same error, and reports it.
                    attempt.folder.mkdir()
                tasks.append(Task(attempt, assignment, reply.contents, time.monotonic()))
        return tasks
