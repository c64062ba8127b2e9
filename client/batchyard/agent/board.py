"""Where each attempt stands, shared by the agent's threads under one lock.

An attempt goes from queued to running to uploading to ready, skipping what it
has no need of, and leaves when the server has answered its report or stopped it.
"""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from queue import SimpleQueue

from batchyard import wire
from batchyard.agent.attempt import Attempt, Task
from batchyard.agent.gpus import Gpu
from batchyard.agent.pace import Pace
from batchyard.agent.packing import Packing
from batchyard.agent.processes import cancel
from batchyard.agent.shedding import one_request_of
from batchyard.wire import Held, Machine, Outcome, Report, SyncReply, SyncRequest

log = logging.getLogger(__name__)

_LINGER_SECONDS = 0.3
"""How long a result waits for company, while the slots have other work queued."""
_GATHER_SECONDS = 0.05
"""The most that a quick job's result waits for its fellows', while the server has no more work."""
_MAX_UPLOADING = 50
_MAX_TIMES_SENT = 4
_FIRST_REPLY_SECONDS = 30
"""A host is not idle before the server has had its chance to answer."""


class Board:
    def __init__(self, machine: Machine, gpus: Sequence[Gpu] = (), cpu_percent: int = 100) -> None:
        self.uploads: SimpleQueue[tuple[Attempt, Report]] = SimpleQueue()
        self.trash: SimpleQueue[Attempt] = SimpleQueue()
        self.halted = threading.Event()
        self.stop_by = math.inf
        self._cpu_percent = cpu_percent
        self._lock = threading.Lock()
        self._slots_wake = threading.Condition(self._lock)
        self._sync_wake = threading.Condition(self._lock)
        self._pace = Pace(machine.cpus)
        self._packing = Packing(machine, gpus)
        self._held: dict[str, Attempt] = {}
        self._leaving: set[str] = set()  # No longer held, but their folders are still there.
        self._uploading: set[Attempt] = set()
        self._ready: dict[str, Report] = {}
        self._sync_at = 0.0
        self._low_water = 0
        self._is_starved = False
        self._refusal = ""
        self._busy_at = time.monotonic() + _FIRST_REPLY_SECONDS

    # What slots, uploaders and the janitor call.

    def take(self) -> Task:
        """Wait for a queued attempt that may start beside those that are running."""
        with self._lock:
            while not (task := self._packing.start_next(time.monotonic())):
                self._slots_wake.wait()
            if self._packing.may_start_more:
                self._slots_wake.notify()
            return task

    def ran(self, task: Task, report: Report | None) -> None:
        """Free the attempt's slot. Without a report, it is dropped."""
        with self._lock:
            self._packing.release(task)
            task.attempt.cancelled.clear()  # The job is over, but its files are still wanted.
            if report:
                self._learn_from(task, report)
            self._pass_on(task.attempt, report, uploaded=False)

    def uploaded(self, attempt: Attempt, report: Report | None) -> None:
        with self._lock:
            self._uploading.remove(attempt)
            self._pass_on(attempt, report, uploaded=True)

    def removed(self, attempt: Attempt) -> None:
        with self._lock:
            self._leaving.discard(attempt.id)

    # What the conversation with the server calls.

    def adopt(self, attempt: Attempt, report: Report) -> None:
        """Take over what an earlier agent left."""
        with self._lock:
            self._held[attempt.id] = attempt
            self._pass_on(attempt, report, uploaded=False)

    def knows(self, attempt_id: str) -> bool:
        with self._lock:
            return attempt_id in self._held or attempt_id in self._leaving

    def running(self) -> list[Attempt]:
        """Those that have a slot, if not yet a process."""
        with self._lock:
            return list(self._packing.running)

    def drop_all(self) -> None:
        with self._lock:
            self._packing.queued.clear()
            for attempt_id in list(self._held):
                self._drop(attempt_id)

    def sync_now(self) -> None:
        with self._lock:
            self._sync_within(0)

    def wait_for_reason_to_sync(self) -> None:
        with self._lock:
            while not self.halted.is_set():
                oldest = next((task.received for task in self._packing.queued), math.inf)
                left = min(self._sync_at, oldest + self._pace.patience) - time.monotonic()
                if left <= 0:
                    return
                self._sync_wake.wait(min(left, 60))

    def fill(self, request: SyncRequest) -> None:
        """Write into a request what the host has, and what it has room for."""
        with self._lock:
            now = time.monotonic()
            request.trouble = self._refusal or request.trouble
            too_old = math.inf if request.trouble else now - self._pace.patience
            if self._hand_back(lambda task: task.received <= too_old):
                self._pace.forget()
            request.reports = one_request_of(self._ready.values())
            reported = {report.attempt for report in request.reports}
            request.held = [
                Held(a.id, a.started) for a in self._held.values() if a.id not in reported
            ]
            self._sync_at = now if len(reported) < len(self._ready) else math.inf
            if now < self._pace.rest_until:
                self._sync_at = min(self._sync_at, self._pace.rest_until)
            elif not request.trouble and len(self._uploading) < _MAX_UPLOADING:
                self._ask_for_work(request, now)

    def answered_in(self, seconds: float) -> None:
        with self._lock:
            self._pace.answered_in(seconds)

    def settle(self, request: SyncRequest, reply: SyncReply, tasks: list[Task]) -> None:
        """Act on a reply, whose new attempts are ``tasks``."""
        with self._lock:
            now = time.monotonic()
            self._busy_at = now if self._held else min(self._busy_at, now)
            for attempt_id in (*reply.accepted, *reply.refused, *reply.stop):
                self._drop(attempt_id)
            self._packing.withdraw(lambda task: task.attempt.id not in self._held)
            for report in request.reports:
                if report.attempt in self._ready:
                    self._send_again(report)
            self._held.update((task.attempt.id, task.attempt) for task in tasks)
            self._packing.queued.extend(tasks)
            unwanted = {*reply.hand_back, *reply.evict}
            self._hand_back(lambda task: bool(self._refusal) or task.attempt.id in unwanted)
            room = self._packing.room_soon(long_since=now - self._pace.patience)
            if self._hand_back(lambda task: not room.holds(task.assignment)):
                self._pace.misfit(now)
            if not self._held:
                self._pace.forget()
            self._is_starved = request.free_cpus > sum(work.cpus for work in reply.work)
            self._low_water = len(self._packing.queued) // 2
            self._sync_within(max(reply.ask_again_seconds, 0.05))
            self._slots_wake.notify()

    # Pausing and stopping.

    def refuse_work(self, trouble: str) -> None:
        """Hand back what has not started, and ask for no more until ``trouble`` is empty."""
        with self._lock:
            if trouble != self._refusal and not self.halted.is_set():
                self._refuse(trouble)

    def end(self, attempt: Attempt, outcome: Outcome) -> None:
        """Kill an attempt's job, and have it reported."""
        with self._lock:
            if attempt in self._packing.running:
                _cut_short(attempt, outcome)

    def halt(self) -> None:
        """Kill the jobs and start no more."""
        with self._lock:
            self.halted.set()
            self._refuse(wire.LEFT)
            for attempt in self._packing.running:
                _cut_short(attempt, Outcome.INTERRUPTED)

    def wind_down(self, seconds: float) -> None:
        """Give slots and uploads a moment to end. A stalled download is handed back."""
        with self._lock:
            self._sync_wake.wait_for(
                lambda: not (self._packing.running or self._uploading), seconds
            )
            for attempt in self._packing.running:
                if not attempt.started and attempt.id in self._held:
                    self._ready[attempt.id] = attempt.cut_short()

    def has_reports(self) -> bool:
        with self._lock:
            return bool(self._ready)

    def has_resumable(self) -> bool:
        """Whether a resumable job has started, and the server has yet to take its report."""
        with self._lock:
            return any(attempt.resumable and attempt.started for attempt in self._held.values())

    def idle_seconds(self) -> float | None:
        """For how long the host has held nothing."""
        with self._lock:
            return None if self._held or self._leaving else time.monotonic() - self._busy_at

    # The rest runs with the lock held.

    def _refuse(self, trouble: str) -> None:
        self._refusal = trouble
        self._hand_back(lambda task: bool(trouble))
        for attempt in self._packing.running:
            if trouble and not attempt.started:
                _cut_short(attempt, Outcome.INTERRUPTED)
        self._sync_within(0)

    def _ask_for_work(self, request: SyncRequest, now: float) -> None:
        if now < self.stop_by:
            self._packing.offer(request)
            request.ahead = max(0, self._pace.queue_length(now) - len(self._packing.queued))
            if self.stop_by < math.inf:
                request.seconds_left = (self.stop_by - now) * self._cpu_percent / 100

    def _learn_from(self, task: Task, report: Report) -> None:
        if report.outcome is Outcome.HOST_ERROR:
            log.warning("Attempt %s failed on this host: %s", report.attempt, report.detail)
            self._pace.host_failed(time.monotonic())
            self._hand_back(lambda task: True)
            self._pace.forget()
            return
        if report.outcome in (Outcome.INTERRUPTED, Outcome.RETURNED):
            return
        if report.exit_code is not None:
            self._pace.job_ended(report.elapsed_seconds, time.monotonic())
        batch = task.assignment.batch
        succeeded = report.outcome is Outcome.EXITED and report.exit_code == 0
        if self._pace.doubts(batch, succeeded=succeeded):
            # The server may want to pause the batch, before a whole queue of it has failed.
            self._hand_back(lambda queued: queued.assignment.batch == batch)
            self._pace.forget()

    def _pass_on(self, attempt: Attempt, report: Report | None, *, uploaded: bool) -> None:
        if report is None or attempt.id not in self._held:
            self._held.pop(attempt.id, None)
            self._ready.pop(attempt.id, None)
            self._leaving.add(attempt.id)
            self.trash.put(attempt)
        elif not uploaded and any(file.data is None for file in report.files):
            self._uploading.add(attempt)
            self.uploads.put((attempt, report))
        else:
            self._ready[attempt.id] = report
        at_once = attempt.urgent or len(self._packing.queued) <= self._low_water
        self._sync_within(self._gathering(report) if at_once else _LINGER_SECONDS)

    def _gathering(self, report: Report | None) -> float:
        """The tasks of a round end close together, and a request for each would slow the last."""
        running = self._packing.running.values()
        if not (self._is_starved and running and report and report.exit_code == 0):
            return 0
        began = time.monotonic() - report.elapsed_seconds - _GATHER_SECONDS
        are_fellows = (
            report.elapsed_seconds < _LINGER_SECONDS and min(t.taken for t in running) > began
        )
        return _GATHER_SECONDS if are_fellows else 0

    def _drop(self, attempt_id: str) -> None:
        if not (attempt := self._held.pop(attempt_id, None)):
            return
        self._ready.pop(attempt_id, None)
        self._leaving.add(attempt_id)
        if attempt in self._packing.running or attempt in self._uploading:
            cancel(attempt)  # The thread that has it passes it on to the trash.
        else:
            self.trash.put(attempt)

    def _send_again(self, report: Report) -> None:
        attempt = self._held[report.attempt]
        del self._ready[attempt.id]
        attempt.times_sent += 1
        if attempt.times_sent > _MAX_TIMES_SENT:
            self._drop(attempt.id)
            return
        if attempt.times_sent == _MAX_TIMES_SENT:
            report = Report(attempt.id, Outcome.HOST_ERROR, detail="The uploads keep getting lost.")
        self._pass_on(attempt, report, uploaded=False)

    def _hand_back(self, is_unwanted: Callable[[Task], bool]) -> bool:
        if unwanted := self._packing.withdraw(is_unwanted):
            self._ready.update((task.attempt.id, task.attempt.cut_short()) for task in unwanted)
            self._sync_within(0)
            self._slots_wake.notify()  # Room may have been kept for them.
        return bool(unwanted)

    def _sync_within(self, seconds: float) -> None:
        moment = time.monotonic() + seconds
        if moment < self._sync_at or self.halted.is_set():
            self._sync_at = moment
            self._sync_wake.notify()


def _cut_short(attempt: Attempt, outcome: Outcome) -> None:
    attempt.ending = attempt.ending or outcome
    cancel(attempt)
