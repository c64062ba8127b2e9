"""Measuring a job against its limits of time, memory and disk."""

import time
from collections.abc import Callable

from batchyard.agent.attempt import OVERLAY, Attempt
from batchyard.agent.footprint import bytes_on_disk
from batchyard.wire import Limits, Outcome, Report

_REST_FACTOR = 50
"""Each kind of measuring takes one part in so many of a core, over all the jobs."""
MEMORY_REST_SECONDS, _DISK_REST_SECONDS = 5, 60
"""But no job goes unmeasured for longer."""


class Gauge:
    """The peak of one quantity. The longer it takes to read, the less often it is read."""

    def __init__(self, limit: int, read: Callable[[], int], longest_rest: float) -> None:
        self.peak = 0
        self._limit = limit
        self._read = read
        self._longest_rest = longest_rest
        self._rest_until = 0.0

    @property
    def is_over(self) -> bool:
        return 0 < self._limit < self.peak

    def look(self) -> None:
        if self._limit:
            # A sum is not of one moment: what passes from one part to another may count twice.
            if (reading := self._read()) > self._limit:
                reading = min(reading, self._read())
            self.peak = max(self.peak, reading)

    def look_if_due(self, jobs: int) -> None:
        if (began := time.monotonic()) >= self._rest_until:
            self.look()
            rest = (time.monotonic() - began) * _REST_FACTOR * jobs
            self._rest_until = began + min(rest, self._longest_rest)


class Meter:
    def __init__(self, attempt: Attempt, limits: Limits) -> None:
        self._attempt = attempt
        self._seconds = limits.seconds
        self._memory = Gauge(limits.memory_bytes, self._memory_bytes, MEMORY_REST_SECONDS)
        self._disk = Gauge(limits.disk_bytes, self._disk_bytes, _DISK_REST_SECONDS)

    def passed(self, jobs: int) -> Outcome | None:
        """The limit that the job has passed by now, while it runs as one of so many ``jobs``."""
        self._memory.look_if_due(jobs)
        self._disk.look_if_due(jobs)
        late = 0 < self._seconds < self._attempt.run_seconds()
        return self._over() or (Outcome.OVER_TIME if late else None)

    def close(self, report: Report) -> Outcome | None:
        """Add the peaks to the report. A job is over its limit even if it ended between looks."""
        self._disk.look()
        self._memory.peak = max(self._memory.peak, report.peak_memory_bytes or 0)
        report.peak_memory_bytes = self._memory.peak or None
        report.peak_disk_bytes = self._disk.peak or None
        return self._over()

    def _over(self) -> Outcome | None:
        if self._memory.is_over:
            return Outcome.OVER_MEMORY
        return Outcome.OVER_DISK if self._disk.is_over else None

    def _memory_bytes(self) -> int:
        return process.memory_bytes() if (process := self._attempt.process) else 0

    def _disk_bytes(self) -> int:
        attempt = self._attempt
        users = filter(None, (attempt, attempt.worker))
        folders = {folder for user in users for folder in (user.job_folder, user.tmp_folder)}
        return bytes_on_disk(folders, [attempt.folder / OVERLAY])
