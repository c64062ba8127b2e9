"""One worker: its folder, its process, and the job that it serves."""

import math
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import msgspec

from batchyard.agent import progress
from batchyard.agent.attempt import LOGS, Attempt, Task
from batchyard.agent.errors import Failed
from batchyard.agent.limits import MEMORY_REST_SECONDS, Gauge
from batchyard.agent.outputs import keep_end
from batchyard.agent.runners import images, isolation
from batchyard.agent.runners.base import Ending, Job, Runner
from batchyard.agent.running import Running
from batchyard.agent.warm.channel import can_carry
from batchyard.agent.warm.desk import Desk
from batchyard.agent.warm.process import Lease, LongJob, Process
from batchyard.agent.workdir import remove_tree
from batchyard.wire import Assignment, Outcome

PATIENCE_SECONDS = 10.0
"""A worker that has not asked for its next job after so long is replaced."""
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.0002, 0.02
_LONG_LOG_BYTES = 1024 * 1024


class Worker:
    """``task`` is the job that it serves, or last served. One thread has it at a time."""

    def __init__(self, folder: Path, task: Task) -> None:
        self.task = task
        self.is_sound = False
        """It has answered for its last job, and can be given another."""
        self._home = Attempt(task.attempt.id, folder)
        self._desk = Desk(self._home.job_folder)
        self._held = ExitStack()
        self._process: Process | None = None
        self._lease: Lease | None = None
        self._memory = self._new_gauge()
        self._program: list[str] = []
        self._takes_arguments = self._is_frozen = False

    @property
    def peak_bytes(self) -> int:
        """Over the life of its process."""
        return self._memory.peak

    def suits(self, task: Task) -> bool:
        return (
            self.task.gpus == task.gpus
            and _setting(self.task.assignment) == _setting(task.assignment)
            and self._message(task.assignment) is not None
        )

    def take(self, task: Task) -> None:
        self.task = task
        task.in_place = self._desk.has(task.assignment)
        task.attempt.worker = self._home

    def serve(self, runner: Runner, job: Job) -> Ending:
        """Run the job, which is laid out in its own folder, and leave its files and logs there."""
        self.is_sound = False
        self._home.job_folder.mkdir(parents=True, exist_ok=True)
        with self._files_moved_in(), self._logs_lent(), self._leased():
            code = self._hand_over(runner, job)
        assert self._process
        if code is None:
            return self._process.ending.result()
        self.is_sound = not (self._lease and self._lease.was_told_to_end)
        return code, self.peak_bytes or None

    def freeze(self) -> None:
        if not self._is_frozen and (handle := self._handle):
            self._is_frozen = True
            handle.pause()

    def end(self) -> None:
        self._end_process()
        self._held.close()
        remove_tree(self._home.folder)

    # Talking to the process.

    def _hand_over(self, runner: Runner, job: Job) -> int | None:
        """The job's exit code, unless the process ends first."""
        has_it = self._is_up_to_date() and self._offer(_patience(job.assignment))
        if not (has_it or job.attempt.ending or job.attempt.cancelled.is_set()):
            has_it = self._start(runner, job) and self._offer(math.inf)
        elif not self._process:
            raise Failed(Outcome.INTERRUPTED, "")
        assert self._process
        if (reply := self._process.channel.reply()) is None:
            return None
        if not (has_it and re.fullmatch(r"\d{1,3}", reply, re.ASCII)):
            raise self._misspoke(reply, "write an exit code" if has_it else "read $BATCHYARD_NEXT")
        self._measure()
        return int(reply)

    def _is_up_to_date(self) -> bool:
        """A dataset or an environment that was damaged is made anew, perhaps in another place."""
        old, new = self._process.task if self._process else None, self.task
        return bool(old and (old.datasets, old.environment) == (new.datasets, new.environment))

    def _start(self, runner: Runner, job: Job) -> bool:
        """Whether a new process has said that it is ready for the job."""
        self._held.enter_context(job.task.held.pop_all())
        if (reply := self._launch(runner, job, is_told=True).channel.reply()) is None:
            return False
        job.attempt.load_seconds, command = job.attempt.run_seconds(), job.assignment.command
        ready = re.fullmatch(r"ready(?: +(\d{1,6}))?", reply, re.ASCII)
        if not ready or (count := int(ready[1] or 0)) >= len(command):
            raise self._misspoke(reply, "write ready, and at most the number of its arguments")
        self._program, self._takes_arguments = command[: len(command) - count], bool(count)
        if self._message(job.assignment) is None:
            self._launch(runner, job, is_told=False)
            return False
        return True

    def _launch(self, runner: Runner, job: Job, *, is_told: bool) -> Process:
        self._end_process()
        attempt = job.attempt
        stand_in = Attempt(attempt.id, self._home.folder, cancelled=attempt.cancelled)
        # The wait for a process that has failed is not the job's time.
        stand_in.started_at = attempt.started_at + attempt.run_seconds()
        _furnish(stand_in, attempt)
        task = replace(job.task, attempt=stand_in)
        marker = job.marker if is_told else f"{job.marker}-cold"  # The first is being swept away.
        long_job = LongJob(task, marker, job.tell_guardian, is_told)
        self._desk.mount_points = _mount_points(long_job)
        self._process, self._memory = Process(runner, long_job), self._new_gauge()
        attempt.started_at = stand_in.started_at  # It is later after a wait for an image.
        self._lend()
        return self._process

    def _offer(self, patience: float) -> bool:
        """Whether the process took the job before it spoke, ended, or had ``patience`` seconds."""
        assert self._process
        channel, attempt = self._process.channel, self.task.attempt
        message = self._message(self.task.assignment)
        assert message
        pause, last_chance = _FIRST_PAUSE_SECONDS, attempt.run_seconds() + patience
        while channel.is_quiet() and attempt.run_seconds() < last_chance:
            if channel.offer(message):
                return True
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        return False

    def _message(self, assignment: Assignment) -> list[str] | None:
        """The job's name and arguments, if this worker can be told of them."""
        count = len(self._program)
        program, arguments = assignment.command[:count], assignment.command[count:]
        fits = program == self._program and (self._takes_arguments or not arguments)
        lines = [assignment.job, *arguments]
        return lines if fits and can_carry(lines) else None

    def _misspoke(self, reply: str, duty: str) -> Failed:
        text = f"it wrote {reply[:40]!r} to $BATCHYARD_REPLY, when it was to {duty}"
        return Failed(Outcome.NOT_STARTED, f"{self.task.assignment.command[0]}: {text}")

    def _new_gauge(self) -> Gauge:
        def read() -> int:
            return handle.memory_bytes() if (handle := self._handle) else 0

        limits = self.task.assignment.limits
        return Gauge(limits.memory_bytes if limits else 0, read, MEMORY_REST_SECONDS)

    def _measure(self) -> None:
        """The watcher leaves short jobs alone, but a worker may grow with each of them."""
        self._memory.look_if_due(jobs=1)
        if handle := self._handle:
            self._memory.peak = max(self._memory.peak, handle.peak_bytes())

    @property
    def _handle(self) -> Running | None:
        return self._process.stand_in.process if self._process else None

    def _end_process(self) -> None:
        if self._process:
            self._process.end()
        self._process, self._is_frozen = None, False

    # What a job has of the worker while it runs.

    @contextmanager
    def _leased(self) -> Iterator[None]:
        if self._is_frozen and (handle := self._handle):
            handle.resume()
        self._lend()
        try:
            yield
        finally:
            self.task.attempt.process = None
            self._is_frozen = bool(self._lease and self._lease.close())

    def _lend(self) -> None:
        attempt, handle = self.task.attempt, self._handle
        attempt.process = self._lease = lease = Lease(handle) if handle else None
        if lease and attempt.frozen_at is not None:  # With the process that this one replaces.
            lease.pause()
        if lease and attempt.cancelled.is_set():
            lease.kill()

    @contextmanager
    def _files_moved_in(self) -> Iterator[None]:
        attempt, own_folder = self.task.attempt, self.task.attempt.job_folder
        self._desk.move_in(own_folder, self.task.assignment)
        attempt.job_folder = self._desk.folder
        try:
            yield
        finally:
            attempt.job_folder = own_folder
            progress.forget(self._home.folder)
            self._desk.move_out(own_folder)

    @contextmanager
    def _logs_lent(self) -> Iterator[None]:
        """The job's logs are links to the worker's, until it gets copies and those are emptied."""
        attempt, limit = self.task.attempt, self.task.assignment.max_log_bytes
        logs = [(self._home.log(kind), attempt.log(kind)) for kind in LOGS]
        for shared, own in logs:
            shared.touch()
            own.hardlink_to(shared)
        try:
            yield
        finally:
            for shared, own in logs:
                own.unlink()
                if (size := shared.stat().st_size) > _LONG_LOG_BYTES:
                    self.freeze()  # Or a copy might never catch up with it.
                if size > limit > 0:
                    keep_end(shared, size, limit)
                shutil.copyfile(shared, own)
                shared.write_bytes(b"")


def _patience(assignment: Assignment) -> float:
    """It must not use up the job's time limit."""
    limit = assignment.limits.seconds if assignment.limits else 0
    return min(PATIENCE_SECONDS, limit / 2 or math.inf)


def _setting(assignment: Assignment) -> Assignment:
    """What cannot change under a process: the batch, and all else that is not a job's own."""
    own = {"attempt": "", "job": "", "command": [], "files": [], "outputs": [], "optional": []}
    timing = {"deadline_seconds": None, "urgent": False, "resuming": None}
    return msgspec.structs.replace(assignment, **own, **timing)


def _furnish(stand_in: Attempt, attempt: Attempt) -> None:
    """Give a new process an empty temporary folder, and the way to the job's image."""
    remove_tree(stand_in.tmp_folder)
    stand_in.tmp_folder.mkdir(exist_ok=True)
    images.file_of(stand_in).unlink(missing_ok=True)
    images.file_of(stand_in).symlink_to(images.file_of(attempt))


def _mount_points(job: Job) -> set[str]:
    inside = f"{isolation.JOB_FOLDER}/"
    targets = (mount.target for mount in isolation.mounts(job))
    return {target.removeprefix(inside) for target in targets if target.startswith(inside)}
