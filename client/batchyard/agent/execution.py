"""Taking one attempt from its assignment to its report."""

import errno
import logging
import shutil
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from batchyard.agent.attempt import LOGS, Attempt, Task
from batchyard.agent.cache import Cache
from batchyard.agent.datasets.showing import Showing
from batchyard.agent.disk import Disk
from batchyard.agent.entries import Loan
from batchyard.agent.environments.keeper import Keeper
from batchyard.agent.errors import Abandoned, Failed
from batchyard.agent.inputs import lay_out
from batchyard.agent.outputs import collect_logs, collect_outputs, collect_printed
from batchyard.agent.processes import Processes
from batchyard.agent.resumable import RESUMED
from batchyard.agent.stages.stage import Stages
from batchyard.agent.watcher import Watch, Watcher
from batchyard.wire import FileKind, Outcome, Report

log = logging.getLogger(__name__)

_FULL_DISK_BYTES = 1024 * 1024
_SHUTDOWN_SECONDS = 0.2
_TERMINATED = (-signal.SIGTERM, 128 + signal.SIGTERM)


@dataclass
class Executor:
    cache: Cache
    disk: Disk
    processes: Processes
    watcher: Watcher
    environments: Keeper
    datasets: Showing
    stages: Stages

    def run(self, task: Task) -> Report:
        """Run the attempt and save its report, or raise `Abandoned`."""
        attempt = task.attempt
        report = Report(attempt.id, Outcome.EXITED)
        engaged = self.processes.engaged(task, report)
        datasets, inputs = self.datasets.to(task), self._inputs(task, report)
        with engaged, self._noting_failure(report), task.held, datasets, inputs:
            self.datasets.lay_out(task)
            self.environments.provide(task)
            self._execute(task, report)
        if attempt.started:
            with self._noting_failure(report):
                kinds = [k for k in LOGS if all(file.kind is not k for file in report.files)]
                report.files += collect_logs(attempt, task.assignment.max_log_bytes, kinds)
        if report.outcome is not Outcome.EXITED:
            kept = (*LOGS, FileKind.CHECKPOINT) if report.outcome in RESUMED else LOGS
            report.files = [file for file in report.files if file.kind in kept]
        try:
            attempt.save(report)
        except OSError as error:
            log.warning("The result of attempt %s is only in memory: %s.", attempt.id, error)
        return report

    def _execute(self, task: Task, report: Report) -> None:
        attempt, part = task.attempt, task.assignment.part
        with self.watcher.watching(task) as watch:
            if attempt.cancelled.is_set():
                raise Abandoned
            attempt.started, attempt.started_at = True, time.monotonic()
            code = None
            with self._noting_failure(report):
                ending = self.stages.run(task, part) if part else self.processes.run(task)
                code, report.peak_memory_bytes = ending
            report.elapsed_seconds = attempt.run_seconds()
            report.load_seconds = attempt.load_seconds
            if verdict := _verdict(attempt, watch, report, code):
                report.outcome, report.detail = verdict, ""
        if watch.resumable:
            watch.resumable.finish(report, code)
        if report.outcome is not Outcome.EXITED:
            return
        report.exit_code = code
        if code == 0:
            report.files = collect_outputs(attempt, task.assignment)
            report.files += collect_printed(attempt, task.assignment) if part else []
        elif shutil.disk_usage(attempt.folder.parent).free < _FULL_DISK_BYTES:
            raise OSError(errno.ENOSPC, "No space left on device")

    @contextmanager
    def _inputs(self, task: Task, report: Report) -> Iterator[None]:
        loans: list[Loan] = []
        try:
            for loan in lay_out(task, self.cache, self.processes):
                loans.append(loan)  # One by one: those made before a failure must go back too.
            yield
        finally:
            outputs = {file.name for file in report.files}
            for loan in loans:
                self.cache.take_back(loan, keep_link=loan.name in outputs)
        for loan in loans:
            # There is no telling which of the jobs wrote to it, and which read the damage.
            if loan.spoiled and loan.shared:
                raise Failed(Outcome.HOST_ERROR, f"{loan.name} was changed while jobs shared it")

    @contextmanager
    def _noting_failure(self, report: Report) -> Iterator[None]:
        try:
            yield
        except Failed as failure:
            report.outcome, report.detail = failure.outcome, failure.detail
        except OSError as error:
            report.outcome, report.detail = Outcome.HOST_ERROR, error.strerror or repr(error)
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                self.disk.overflowed()


def _verdict(attempt: Attempt, watch: Watch, report: Report, code: int | None) -> Outcome | None:
    """How the attempt ended, if its exit code is not the whole story."""
    over = watch.meter.close(report) if watch.meter else None
    # A machine that shuts down signals the jobs at about the same time as the agent.
    if code in _TERMINATED or (watch.saving and code is not None):
        attempt.cancelled.wait(0 if attempt.ending else _SHUTDOWN_SECONDS)
    # A resumable job may answer SIGTERM by writing its checkpoint and exiting with 0.
    if attempt.ending and (code != 0 or watch.resumable):
        return attempt.ending
    return over
