"""Where each attempt stands, shared by the agent's threads under one lock.

An attempt goes from queued to running to uploading to ready, skipping what it
has no need of, and leaves when the server has answered its report or stopped it.
"""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from queue import SimpleQueue

from batchyard import wire
from batchyard.agent.attempt import Attempt, Task
from batchyard.agent.pace import Pace
from batchyard.agent.processes import cancel
from batchyard.wire import Held, Outcome, Report, SyncReply, SyncRequest

log = logging.getLogger(__name__)

_LINGER_SECONDS = 0.3
"""How long a result waits for company, while the slots have other work queued."""
_MAX_UPLOADING = 50
_MAX_TIMES_SENT = 4


class Board:
    def __init__(self, cpus: int, memory_bytes: int) -> None:
        self.uploads: SimpleQueue[tuple[Attempt, Report]] = SimpleQueue()
        self.trash: SimpleQueue[Attempt] = SimpleQueue()
        self.halted = threading.Event()
        self._lock = threading.Lock()
        self._slots_wake = threading.Condition(self._lock)
        self._sync_wake = threading.Condition(self._lock)
        self._pace = Pace(cpus)
        self._free_cpus, self._free_memory = cpus, memory_bytes
        self._held: dict[str, Attempt] = {}
        self._leaving: set[str] = set()  # No longer held, but their folders are still there.
        self._queued: deque[Task] = deque()
        self._running: set[Attempt] = set()
        self._uploading: set[Attempt] = set()
        self._ready: dict[str, Report] = {}
        self._sync_at = 0.0
        self._low_water = 0

    # What slots, uploaders and the janitor call.

    def take(self) -> Task:
        """Wait for the first queued attempt that fits beside those that are running."""
        with self._lock:
            while not (task := next(filter(self._fits, self._urgent_first()), None)):
                self._slots_wake.wait()
            self._queued.remove(task)
            self._running.add(task.attempt)
            self._free_cpus -= task.assignment.cpus
            self._free_memory -= task.assignment.memory_bytes
            if self._queued and self._free_cpus > 0:
                self._slots_wake.notify()
            return task

    def ran(self, task: Task, report: Report | None) -> None:
        """Free the attempt's slot. Without a report, it is dropped."""
        with self._lock:
            self._running.remove(task.attempt)
            self._free_cpus += task.assignment.cpus
            self._free_memory += task.assignment.memory_bytes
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
        """Those that have a process."""
        with self._lock:
            return [attempt for attempt in self._running if attempt.pid]

    def drop_all(self) -> None:
        with self._lock:
            self._queued.clear()
            for attempt_id in list(self._held):
                self._drop(attempt_id)

    def sync_now(self) -> None:
        with self._lock:
            self._sync_within(0)

    def wait_for_reason_to_sync(self) -> None:
        with self._lock:
            while not self.halted.is_set():
                oldest = self._queued[0].received if self._queued else math.inf
                left = min(self._sync_at, oldest + self._pace.patience) - time.monotonic()
                if left <= 0:
                    return
                self._sync_wake.wait(min(left, 60))

    def fill(self, request: SyncRequest) -> None:
        """Write into a request what the host has, and what it has room for."""
        with self._lock:
            now = time.monotonic()
            self._hand_back(
                received_before=math.inf if request.trouble else now - self._pace.patience
            )
            request.reports = _one_request_of(self._ready.values())
            reported = {report.attempt for report in request.reports}
            request.held = [
                Held(a.id, a.started) for a in self._held.values() if a.id not in reported
            ]
            self._sync_at = now if len(reported) < len(self._ready) else math.inf
            if now < self._pace.rest_until:
                self._sync_at = min(self._sync_at, self._pace.rest_until)
            elif not self.halted.is_set() and len(self._uploading) < _MAX_UPLOADING:
                self._ask_for_work(request, now)

    def answered_in(self, seconds: float) -> None:
        with self._lock:
            self._pace.answered_in(seconds)

    def settle(self, request: SyncRequest, reply: SyncReply, tasks: list[Task]) -> None:
        """Act on a reply, whose new attempts are ``tasks``."""
        with self._lock:
            for attempt_id in (*reply.accepted, *reply.refused, *reply.stop):
                self._drop(attempt_id)
            self._queued = deque(t for t in self._queued if t.attempt.id in self._held)
            for report in request.reports:
                if report.attempt in self._ready:
                    self._send_again(report)
            unwanted = set(reply.hand_back)
            self._hand_back_now(lambda task: task.attempt.id in unwanted)
            self._held.update((task.attempt.id, task.attempt) for task in tasks)
            self._queued.extend(tasks)
            if self.halted.is_set():
                self._hand_back(received_before=math.inf)
            if not self._held:
                self._pace.forget()
            self._low_water = len(self._queued) // 2
            self._sync_within(max(reply.ask_again_seconds, 0.05))
            self._slots_wake.notify()

    # Stopping.

    def halt(self) -> None:
        """Kill the jobs and start no more."""
        with self._lock:
            self.halted.set()
            self._hand_back(received_before=math.inf)
            for attempt in self._running:
                cancel(attempt)
            self._sync_wake.notify()

    def wind_down(self, seconds: float) -> None:
        """Give slots and uploads a moment to end. A stalled download is handed back."""
        with self._lock:
            self._sync_wake.wait_for(lambda: not self._running and not self._uploading, seconds)
            for attempt in self._running:
                if not attempt.started and attempt.id in self._held:
                    self._ready[attempt.id] = attempt.cut_short()

    def has_reports(self) -> bool:
        with self._lock:
            return bool(self._ready)

    # The rest runs with the lock held.

    def _urgent_first(self) -> Iterator[Task]:
        """The queue itself stays in order of arrival, which handing back relies on."""
        yield from (task for task in self._queued if task.attempt.urgent)
        yield from self._queued

    def _fits(self, task: Task) -> bool:
        wanted = task.assignment
        return wanted.cpus <= self._free_cpus and wanted.memory_bytes <= self._free_memory

    def _ask_for_work(self, request: SyncRequest, now: float) -> None:
        if request.trouble:
            return
        queued = [task.assignment for task in self._queued]
        request.free_cpus = max(0, self._free_cpus - sum(a.cpus for a in queued))
        request.free_memory_bytes = max(0, self._free_memory - sum(a.memory_bytes for a in queued))
        request.ahead = max(0, self._pace.queue_length(now) - len(queued))

    def _learn_from(self, task: Task, report: Report) -> None:
        if report.outcome is Outcome.HOST_ERROR:
            log.warning("Attempt %s failed on this host: %s", report.attempt, report.detail)
            self._pace.host_failed(time.monotonic())
            self._hand_back(received_before=math.inf)
            return
        if report.exit_code is not None:
            self._pace.job_ended(report.elapsed_seconds, time.monotonic())
        batch = task.assignment.batch
        succeeded = report.outcome is Outcome.EXITED and report.exit_code == 0
        if self._pace.doubts(batch, succeeded=succeeded):
            # The server may want to pause the batch, before a whole queue of it has failed.
            self._hand_back_now(lambda queued: queued.assignment.batch == batch)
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
        at_once = attempt.urgent or len(self._queued) <= self._low_water
        self._sync_within(0 if at_once else _LINGER_SECONDS)

    def _drop(self, attempt_id: str) -> None:
        if not (attempt := self._held.pop(attempt_id, None)):
            return
        self._ready.pop(attempt_id, None)
        self._leaving.add(attempt_id)
        if attempt in self._running or attempt in self._uploading:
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

    def _hand_back(self, received_before: float) -> None:
        while self._queued and self._queued[0].received <= received_before:
            attempt = self._queued.popleft().attempt
            self._ready[attempt.id] = attempt.cut_short()
            self._pace.forget()

    def _hand_back_now(self, is_unwanted: Callable[[Task], bool]) -> None:
        if unwanted := set(filter(is_unwanted, self._queued)):
            self._queued = deque(task for task in self._queued if task not in unwanted)
            self._ready.update((task.attempt.id, task.attempt.cut_short()) for task in unwanted)
            self._sync_within(0)

    def _sync_within(self, seconds: float) -> None:
        moment = time.monotonic() + seconds
        if moment < self._sync_at or self.halted.is_set():
            self._sync_at = moment
            self._sync_wake.notify()


def _one_request_of(reports: Iterable[Report]) -> list[Report]:
    chosen: list[Report] = []
    size = files = 0
    for report in reports:
        size += sum(len(file.data or b"") for file in report.files)
        files += len(report.files)
        too_much = size > wire.INLINE_TOTAL_BYTES or files > wire.MAX_OUTPUT_FILES
        if len(chosen) == wire.MAX_ATTEMPTS or (chosen and too_much):
            break
        chosen.append(report)
    return chosen
