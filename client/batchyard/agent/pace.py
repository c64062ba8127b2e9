"""How much work to ask for, judging by how the last attempts went."""

import math

from batchyard.wire import MAX_ATTEMPTS

_SHORT_SECONDS = 1.0
"""Jobs shorter than this are fetched ahead, and about this much work is queued."""
_FIRST_REST_SECONDS = 1.0
_LONGEST_REST_SECONDS = 300.0
_DOUBTFUL_FAILURES = 3


class Pace:
    def __init__(self, slots: int) -> None:
        self.rest_until = 0.0
        self._slots = slots
        self._rest = _FIRST_REST_SECONDS
        self._average = 0.0
        self._samples = 0
        self._last_end = 0.0
        self._failures: dict[int, float] = {}

    def job_ended(self, seconds: float, now: float) -> None:
        self._samples += 1
        self._average += (seconds - self._average) / min(self._samples, 10)
        self._last_end = now
        self._rest = _FIRST_REST_SECONDS
        if seconds > _SHORT_SECONDS:
            self.forget()

    def doubts(self, batch: int, *, succeeded: bool) -> bool:
        """Note how a job ended, and say whether its batch has done nothing here but fail."""
        self._failures[batch] = -math.inf if succeeded else self._failures.get(batch, 0) + 1
        return self._failures[batch] >= _DOUBTFUL_FAILURES

    def host_failed(self, now: float) -> None:
        """Rest, so that a host with a full disk does not eat its way through the queue."""
        if now >= self.rest_until:
            self.rest_until = now + self._rest
            self._rest = min(self._rest * 2, _LONGEST_REST_SECONDS)

    def forget(self) -> None:
        """The next jobs may be nothing like the last."""
        self._samples = 0

    def queue_length(self, now: float) -> int:
        if not self._samples or now - self._last_end > _SHORT_SECONDS:
            return 0
        enough = int(self._slots * _SHORT_SECONDS / max(self._average, 0.001))
        # Trust grows with the evidence: one quick failure must not hoard a batch.
        return min(enough, 4 * (self._samples - 1), MAX_ATTEMPTS)
