"""A worker's process. To its runner it is one long job, so it is confined as any job is."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field

from batchyard.agent.runners.base import Ending, Job, Runner
from batchyard.agent.running import Running
from batchyard.agent.warm import channel
from batchyard.wire import InputFile

_DYING_SECONDS = 10
"""One that waits for a dead network disk or a wedged driver cannot even be killed."""


@dataclass
class LongJob(Job):
    is_told: bool
    """Whether it is told of the pipes. Otherwise it runs cold."""
    launched: threading.Event = field(default_factory=threading.Event)

    @property
    def may_be_linked(self) -> list[InputFile]:
        """None, and none must be mounted: an earlier process may have left a link in its place."""
        return []

    def variables(self, *, private: str, progress: str) -> dict[str, str]:
        usual = super().variables(private=private, progress=progress)
        return usual | (channel.variables(private) if self.is_told else {})

    @contextmanager
    def running(self, leader: int, handle: Running, clean_up: Sequence[str] = ()) -> Iterator[None]:
        with super().running(leader, handle, clean_up):
            self.launched.set()
            yield


class Process:
    """It has a thread of its own, since a sandbox ends with the thread that started it."""

    def __init__(self, runner: Runner, job: LongJob) -> None:
        """Returns once it runs, or has failed to."""
        self.task, self.stand_in = job.task, job.attempt
        self.channel = channel.Channel(job.attempt.tmp_folder)
        self.ending: Future[Ending] = Future()
        self._thread = threading.Thread(target=self._run, args=[runner, job], daemon=True)
        self._thread.start()
        job.launched.wait()

    def end(self) -> None:
        if handle := self.stand_in.process:
            handle.kill()
        self._thread.join(_DYING_SECONDS)
        self.channel.close()

    def _run(self, runner: Runner, job: LongJob) -> None:
        try:
            self.ending.set_result(runner.run(job))
        except Exception as error:
            self.ending.set_exception(error)
        finally:
            self.channel.hang_up()
            job.launched.set()


class Lease:
    """A `Running` worker, for as long as one job has it: a late signal must not hit the next."""

    def __init__(self, handle: Running) -> None:
        self.was_told_to_end = False
        self._handle = handle
        self._lock = threading.Lock()
        self._is_paused = self._is_over = False

    def pause(self) -> None:
        with self._lock:
            if not self._is_over:
                self._is_paused = True
                self._handle.pause()

    def resume(self) -> None:
        with self._lock:
            if not self._is_over:
                self._is_paused = False
                self._handle.resume()

    def terminate(self) -> None:
        self._end_with(self._handle.terminate)

    def kill(self) -> None:
        self._end_with(self._handle.kill)

    def memory_bytes(self) -> int:
        return self._handle.memory_bytes()

    def cpu_seconds(self) -> float:
        return self._handle.cpu_seconds()

    def peak_bytes(self) -> int:
        return self._handle.peak_bytes()

    def close(self) -> bool:
        """Says whether the worker is left frozen."""
        with self._lock:
            self._is_over = True
            return self._is_paused

    def _end_with(self, signal: Callable[[], None]) -> None:
        with self._lock:
            if not self._is_over:
                self.was_told_to_end = True
                signal()
