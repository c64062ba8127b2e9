"""Hearing of a batch's jobs as they end. The listening also tells the server that the run lives."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from batchyard.sdk.errors import BatchyardError, PausedItself
from batchyard.sdk.following import UNREMARKABLE
from batchyard.sdk.open_batch import OpenBatch
from batchyard.sdk.patience import patiently
from batchyard.sdk.results import Result

FIRST_WAIT_SECONDS, WAIT_SECONDS = 1.0, 5.0
"""How often the batch itself is looked at. A job that fits no host should be told of early."""
LEAST_SECONDS = 0.5
"""Between requests that bring nothing. A server with no seat for one answers at once."""


@dataclass
class Watcher:
    batch: OpenBatch
    on_result: Callable[[Result], object]
    on_cancelled: Callable[[str], object]
    on_waiting: Callable[[str], object]
    on_fault: Callable[[Exception], object]

    def __post_init__(self) -> None:
        self._stopped = threading.Event()
        self._told: set[str] = set()
        self._cancelled = 0
        threading.Thread(target=self._run, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        try:
            self._listen()
        except Exception as error:
            if not self._stopped.is_set():
                self.on_fault(error)

    def _listen(self) -> None:
        """Jobs go on while the server is away, so it is waited for however long that takes."""
        after, looked, wait = 0, time.monotonic(), FIRST_WAIT_SECONDS
        while not self._stopped.is_set():
            began = time.monotonic()
            results = patiently(partial(self.batch.ended, after, wait), math.inf)
            for result in results:
                after = result.sequence
                self.on_result(result)
            if time.monotonic() >= looked + wait:
                patiently(self._look, math.inf)
                looked, wait = time.monotonic(), min(2 * wait, WAIT_SECONDS)
            if not results:
                self._stopped.wait(began + LEAST_SECONDS - time.monotonic())

    def _look(self) -> None:
        batch = self.batch
        batch.refresh()
        if batch.state == "cancelled":
            raise BatchyardError("cancelled", f"Batch {batch.id} has been cancelled.")
        if batch.paused_itself:  # No job's failure does that, but an environment's build can.
            raise PausedItself(batch.reason_code, f"Batch {batch.id} cannot go on. {batch.reason}")
        if (cancelled := batch.counts["cancelled"]) > self._cancelled:
            for job in batch.jobs("cancelled"):
                self.on_cancelled(job["name"])
            self._cancelled = cancelled
        if batch.reason_code not in UNREMARKABLE and batch.reason not in self._told:
            self._told.add(batch.reason)
            self.on_waiting(f"Batch {batch.id} is waiting. {batch.reason}")
