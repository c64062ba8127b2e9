"""The programs of a stage, one after another. To its runner each is a job like any other."""

import re
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

from batchyard.agent.attempt import Attempt, Task
from batchyard.agent.processes import Processes, cancel
from batchyard.agent.runners.base import Ending, Job, Runner
from batchyard.agent.running import Running
from batchyard.agent.stages.folder import Folder
from batchyard.agent.stages.pipes import InPipe, OutPipe, Pipe
from batchyard.agent.stages.waiting import Changes
from batchyard.wire import FileKind, InputFile, Part, Port, RunnerName

P = TypeVar("P", bound=Pipe)

GRACE_SECONDS = 5.0
"""From the SIGTERM that ends a source to the kill."""
_GREP = re.compile(r"(.*/)?((bz|xz|z)?[ef]?grep|rg)")


class Exited(Exception):
    """The stage ends with this exit code."""

    def __init__(self, code: int) -> None:
        self.code = code


@dataclass
class PipedJob(Job):
    inputs: list[InPipe]
    outputs: list[OutPipe]
    shared: list[InputFile]
    more_variables: dict[str, str]
    launched: Callable[[], None]

    @property
    def is_piped(self) -> bool:
        return True

    @property
    def stdin(self) -> int:
        return next((pipe.reader for pipe in self.inputs if not pipe.path), subprocess.DEVNULL)

    @property
    def may_be_linked(self) -> list[InputFile]:
        """An earlier program may have left a link in any other's place, to have it mounted."""
        return self.shared

    def variables(self, *, private: str, progress: str) -> dict[str, str]:
        return super().variables(private=private, progress=progress) | self.more_variables

    @contextmanager
    def new_log(self, kind: FileKind) -> Iterator[int]:
        """A log goes on from the last program's."""
        standard = [pipe for pipe in self.outputs if not pipe.path]
        if kind is FileKind.STDOUT and standard:
            yield standard[0].writer
            return
        with self.attempt.log(kind).open("ab") as log:
            yield log.fileno()

    @contextmanager
    def running(self, leader: int, handle: Running, clean_up: Sequence[str] = ()) -> Iterator[None]:
        with super().running(leader, handle, clean_up):
            self.launched()
            yield


class Program:
    """It has a thread of its own, in which its runner waits for it."""

    def __init__(self, runner: Runner, job: PipedJob, folder: Folder, changes: Changes) -> None:
        self.inputs, self.outputs, self.stand_in = job.inputs, job.outputs, job.attempt
        self.was_stopped = False
        self.peak_bytes = 0
        self._command, self._folder, self._changes = job.assignment.command, folder, changes
        self._ending: Future[Ending] = Future()
        self._thread = threading.Thread(target=self._run, args=[runner, job], daemon=True)
        self._thread.start()

    @property
    def has_ended(self) -> bool:
        return self._ending.done()

    async def finish(self, is_unwanted: Callable[[], bool] = lambda: False) -> None:
        """Wait for it to end well, or stop it once it `is_unwanted`. Else the stage ends."""
        await self._changes.until(lambda: self.has_ended or is_unwanted())
        if self.has_ended:
            self._judge(self._ending.result()[0])
        else:
            await self._stop()
        for pipe in self.outputs:
            self._folder.check(pipe)
            pipe.end(keep_rest=not self.was_stopped)

    def close(self) -> None:
        cancel(self.stand_in)
        self._thread.join()

    def _judge(self, code: int) -> None:
        if code == 1 and _GREP.fullmatch(self._command[0]):  # It only says that nothing matched.
            return
        if code == 1 and any("grep" in word for word in self._command):
            self._folder.say(
                "grep exits with 1 when no line matches, as may happen between any two saves. "
                "If that is the cause, write: grep … || test $? = 1"
            )
        if code:
            raise Exited(code)

    async def _stop(self) -> None:
        self.was_stopped = True
        if process := self.stand_in.process:
            process.terminate()
            await self._changes.until(lambda: self.has_ended, GRACE_SECONDS)
        cancel(self.stand_in)
        await self._changes.until(lambda: self.has_ended)

    def _run(self, runner: Runner, job: PipedJob) -> None:
        try:
            code, peak = runner.run(job)
            self.peak_bytes = peak or 0
            self._ending.set_result((code, peak))
        except Exception as error:
            self._ending.set_exception(error)
        self._changes.from_thread()


class Programs:
    """A `Running` stage, as the rest of the agent sees it, whether or not it has a program now."""

    def __init__(
        self, task: Task, part: Part, processes: Processes, folder: Folder, changes: Changes
    ) -> None:
        self._task, self._part, self._processes = task, part, processes
        self._folder, self._changes = folder, changes
        self._lock = threading.Lock()
        self._stand_in: Attempt | None = None
        self._is_paused = False
        self._peak = 0
        self._cpu_before = self._cpu_now = 0.0

    @contextmanager
    def start(self, **variables: str) -> Iterator[Program]:
        """It is killed before its pipes close, so it never takes a part for the whole."""
        runner = self._processes.runner_for(self._task)
        shared = [] if runner.name is RunnerName.PLAIN else self._folder.shared_inputs()
        with ExitStack() as stack:
            inputs = [self._open(InPipe, port, stack) for port in self._part.inlets]
            outputs = [self._open(OutPipe, port, stack) for port in self._part.outlets]
            self._stand_in = Attempt(self._task.attempt.id, self._task.attempt.folder)
            usual = self._processes.job(task := replace(self._task, attempt=self._stand_in))
            marker, tell = usual.marker, usual.tell_guardian
            job = PipedJob(task, marker, tell, inputs, outputs, shared, variables, self._catch_up)
            program = Program(runner, job, self._folder, self._changes)
            try:
                yield program
            finally:
                program.close()
                self._peak = max(self._peak, program.peak_bytes)
                self._cpu_before, self._cpu_now = self._cpu_before + self._cpu_now, 0

    def pause(self) -> None:
        with self._lock:
            self._is_paused = True
            if process := self._process:
                process.pause()

    def resume(self) -> None:
        with self._lock:
            self._is_paused = False
            if process := self._process:
                process.resume()

    def terminate(self) -> None:
        self.kill()

    def kill(self) -> None:
        self._task.attempt.cancelled.set()
        if stand_in := self._stand_in:
            cancel(stand_in)
        self._changes.from_thread()

    def memory_bytes(self) -> int:
        return process.memory_bytes() if (process := self._process) else 0

    def peak_bytes(self) -> int:
        return max(self._peak, process.peak_bytes() if (process := self._process) else 0)

    def cpu_seconds(self) -> float:
        """Of all its programs, each as far as it was last looked at."""
        if process := self._process:
            self._cpu_now = max(self._cpu_now, process.cpu_seconds())
        return self._cpu_before + self._cpu_now

    @property
    def _process(self) -> Running | None:
        return self._stand_in.process if self._stand_in else None

    def _catch_up(self) -> None:
        with self._lock:
            if self._is_paused and (process := self._process):
                process.pause()

    def _open(self, kind: type[P], port: Port, stack: ExitStack) -> P:
        path = self._folder.new_path("pipe") if port.pipe else None
        pipe = stack.enter_context(closing(kind(port, path)))
        self._folder.show(pipe)
        return pipe
