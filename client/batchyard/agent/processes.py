"""Starting a job's process, and seeing to it that nothing outlives the job."""

import itertools
import secrets
import subprocess
import sys
import threading
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from batchyard.agent import guardian
from batchyard.agent.asking import variables_for_helpers
from batchyard.agent.attempt import Attempt, Task
from batchyard.agent.errors import Failed
from batchyard.agent.runners import Runners, images
from batchyard.agent.runners.base import Ending, Job, Runner
from batchyard.agent.warm.pool import Workers
from batchyard.wire import InputFile, Report


class Processes:
    """Runs jobs under the eye of a guardian. Without ``workers``, all run cold."""

    def __init__(
        self, workdir_identity: str, runners: Runners | None = None, workers: Workers | None = None
    ) -> None:
        self._workers = workers
        self._runners = runners or Runners()
        self._workdir_prefix = f"{workdir_identity}:"
        self._run_prefix = f"{workdir_identity}:{secrets.token_hex(8)}:"
        self._serials = itertools.count()
        self._lock = threading.Lock()
        self._closed = False
        self._guardian = self._start_guardian()

    def engaged(self, task: Task, report: Report) -> AbstractContextManager[None]:
        """Around an attempt, from before its folder is laid out until its ``report`` is known."""
        warm = False
        with suppress(Failed):  # It is raised again where it is reported.
            warm = task.assignment.warm and self.runner_for(task).keeps_warm
        return self._workers.room_for(task, report, warm=warm) if self._workers else nullcontext()

    def job(self, task: Task) -> Job:
        """With a marker of its own."""
        return Job(task, f"{self._run_prefix}{next(self._serials)}", self._tell_guardian)

    def runner_for(self, task: Task) -> Runner:
        return self._runners.choose(task.assignment)

    def run(self, task: Task) -> Ending:
        """Run the job to its end. For that long, ``task.attempt.process`` is a `Running`."""
        job, runner = self.job(task), self.runner_for(task)
        worker = self._workers.of(task) if self._workers else None
        return worker.serve(runner, job) if worker else runner.run(job)

    def placement(self, task: Task, file: InputFile) -> tuple[Path, bool]:
        """Where an input goes, and whether it may be a link to the cache's copy."""
        if file.name == images.file_name(task.assignment):
            return images.file_of(task.attempt), True
        runner = self.runner_for(task)
        # A link that is moved into a worker's folder could not be mounted read-only.
        may_link = runner.may_link(file) and not task.attempt.worker
        return task.attempt.job_folder / file.name, may_link

    def close(self) -> None:
        """Have the guardian kill whatever is left."""
        if self._workers:
            self._workers.close()
        with self._lock, suppress(subprocess.TimeoutExpired):
            self._closed = True
            self._guardian.communicate(timeout=0.7)

    def _start_guardian(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-P", guardian.__file__, self._workdir_prefix, self._run_prefix],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            env=variables_for_helpers(),
            start_new_session=True,  # A signal to the agent's group must not take it too.
        )

    def _tell_guardian(self, line: str) -> None:
        with self._lock:
            if self._closed:
                return
            for _ in range(2):
                assert self._guardian.stdin
                with suppress(BrokenPipeError):
                    self._guardian.stdin.write(line.encode())
                    return
                self._guardian.communicate()
                self._guardian = self._start_guardian()


def cancel(attempt: Attempt) -> None:
    """Stop whatever is being done for an attempt."""
    attempt.cancelled.set()
    if process := attempt.process:
        process.kill()
