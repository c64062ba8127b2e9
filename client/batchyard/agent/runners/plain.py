"""A job as a child of the agent, with all of its owner's rights."""

import errno
import itertools
import os
import subprocess
import time
from pathlib import Path

from batchyard.agent import memory, progress
from batchyard.agent.errors import Failed
from batchyard.agent.runners import devices
from batchyard.agent.runners.base import Ending, Job, Runner, search_path
from batchyard.agent.runners.family import Family
from batchyard.agent.runners.starting import not_started
from batchyard.wire import FileKind, InputFile, Outcome, RunnerName


class Plain(Runner):
    name = RunnerName.PLAIN

    def __init__(self) -> None:
        self._path = os.pathsep.join(search_path())
        self._host_has_gpus = devices.host_has_gpus()

    def check(self, scratch: Path) -> None:
        """Whatever runs the agent can run this."""

    def may_link(self, file: InputFile) -> bool:
        return True

    def run(self, job: Job) -> Ending:
        process = self._start(job)
        family = Family(process.pid, job.marker)
        with job.running(process.pid, family):
            process.returncode, peak = memory.wait(process.pid)
            family.end()
        return process.returncode, peak

    def _environment(self, job: Job) -> dict[str, str]:
        attempt, gpus = job.attempt, job.task.gpus
        variables = job.variables(
            private=str(attempt.tmp_folder), progress=f"{attempt.folder}/{progress.FILE_NAME}"
        )
        if gpus or self._host_has_gpus:
            variables |= devices.variables(gpus, alone=False)
        if environment := job.task.environment:
            variables |= environment.variables(self._path)
        return {"PATH": self._path, **variables}

    def _start(self, job: Job) -> subprocess.Popen[bytes]:
        with job.new_log(FileKind.STDOUT) as stdout, job.new_log(FileKind.STDERR) as stderr:
            for tries in itertools.count(1):
                try:
                    return subprocess.Popen(
                        job.command,
                        cwd=job.attempt.job_folder,
                        env=self._environment(job),
                        stdin=job.stdin,
                        stdout=stdout,
                        stderr=stderr,
                        start_new_session=True,
                    )
                except ValueError as error:
                    name = job.assignment.command[0]
                    raise Failed(Outcome.NOT_STARTED, f"{name}: {error}") from None
                except OSError as error:
                    # Another slot's child may, for a moment, hold the program open for writing.
                    if error.errno != errno.ETXTBSY or tries == 100:
                        raise not_started(job, error.errno or 0) from None
                    time.sleep(0.01)
        raise AssertionError("unreachable")
