"""Which workers are kept between jobs, and for how long."""

import itertools
import math
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from batchyard.agent.attempt import Task
from batchyard.agent.warm.worker import Worker
from batchyard.agent.workdir import remove_tree
from batchyard.wire import Machine, Outcome, Report

IDLE_SECONDS = 300.0
_LOOK_SECONDS = 0.25
_SETTLED_SECONDS = 1.0
"""After so long without a job, the server is asked whether any more will come."""
_WORKERS_PER_SLOT = 2
_HARMLESS = (Outcome.EXITED, Outcome.OUTPUT_MISSING)


class Workers:
    """An idle worker's room counts as free, so it is ended before a job that needs it starts."""

    def __init__(self, folder: Path, machine: Machine) -> None:
        remove_tree(folder)
        self._folders = (folder / str(number) for number in itertools.count())
        self._machine = machine
        self._lock = threading.Lock()
        self._running: dict[Task, Worker | None] = {}
        self._idle: dict[Worker, float] = {}  # Since when, the longest first.
        self._some_are_idle = threading.Event()

    def of(self, task: Task) -> Worker | None:
        return self._running.get(task)

    @contextmanager
    def room_for(self, task: Task, report: Report, *, warm: bool) -> Iterator[None]:
        """Around any attempt. A ``warm`` one has a worker, which is kept unless it did harm."""
        with self._lock:
            self._running[task] = worker = self._worker_for(task) if warm else None
        try:
            self._make_room()
            yield
        finally:
            is_kept = worker and worker.is_sound and report.outcome in _HARMLESS
            if worker and not is_kept:
                worker.end()
            with self._lock:
                del self._running[task]
                if worker and is_kept:
                    self._idle[worker] = time.monotonic()
                    self._some_are_idle.set()
            if is_kept:
                self._make_room()

    def keep_tending(self) -> None:
        """Freeze the idle, so that they cost the owner no time, and end the stale."""
        while self._some_are_idle.wait():
            time.sleep(_LOOK_SECONDS)
            self._end(lambda worker: self._idle[worker] < time.monotonic() - IDLE_SECONDS)
            with self._lock:
                for worker, since in self._idle.items():
                    if since < time.monotonic() - _LOOK_SECONDS:
                        worker.freeze()
                if not self._idle:
                    self._some_are_idle.clear()

    def settled_batches(self) -> list[int]:
        with self._lock:
            before = time.monotonic() - _SETTLED_SECONDS
            return sorted({w.task.assignment.batch for w, at in self._idle.items() if at < before})

    def dismiss(self, batches: Collection[int] | None = None) -> None:
        """Have the idle workers of these batches, or of all, ended at the next look."""
        with self._lock:
            for worker in self._idle:
                if batches is None or worker.task.assignment.batch in batches:
                    self._idle[worker] = -math.inf

    def close(self) -> None:
        self._end(lambda worker: True)

    def _worker_for(self, task: Task) -> Worker:
        # The latest, so that those which a batch no longer needs grow stale.
        worker = next((worker for worker in reversed(self._idle) if worker.suits(task)), None)
        worker = worker or Worker(next(self._folders), task)
        self._idle.pop(worker, None)
        worker.take(task)
        return worker

    def _make_room(self) -> None:
        self._end(lambda worker: self._is_crowded() or self._holds_a_wanted_gpu(worker))

    def _is_crowded(self) -> bool:
        machine, jobs = self._machine, self._running | {w.task: w for w in self._idle}
        memory = sum(
            max(task.assignment.memory_bytes, worker.peak_bytes if worker else 0)
            for task, worker in jobs.items()
        )
        return (
            sum(map(bool, jobs.values())) > machine.cpus * _WORKERS_PER_SLOT
            or memory > machine.memory_bytes
            or sum(task.assignment.disk_bytes for task in jobs) > (machine.disk_bytes or math.inf)
        )

    def _holds_a_wanted_gpu(self, worker: Worker) -> bool:
        return any(gpu in task.gpus for gpu in worker.task.gpus for task in self._running)

    def _end(self, is_unwanted: Callable[[Worker], bool]) -> None:
        unwanted = []
        with self._lock:
            for worker in list(self._idle):
                if is_unwanted(worker):
                    del self._idle[worker]
                    unwanted.append(worker)
        for worker in unwanted:
            worker.end()
