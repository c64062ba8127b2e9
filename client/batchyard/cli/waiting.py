"""Waiting for a batch, saying what holds it up."""

import time
from functools import partial
from itertools import islice

from batchyard.cli import printers
from batchyard.cli.report import Report
from batchyard.cli.text import clean, clean_lines
from batchyard.sdk import Batch, progress
from batchyard.sdk.patience import patiently

BUSY_SECONDS = 5
FAILURES_SHOWN = 5


class Commentary:
    """Tells of each change in why a batch waits, or in how its preparation goes."""

    def __init__(self) -> None:
        self._busy_since: float | None = None
        self._said: dict[str, object] = {}

    def __call__(self, batch: Batch) -> None:
        if batch.done:
            return
        if batch.progress:
            self._say("progress", f"Preparing: {printers.preparing(batch.progress)}")
        if batch.prepared is not None:
            self._say("prepared", f"The app replied: {printers.reply(batch.prepared)}")
        if not self._is_briefly_busy(batch) and batch.reason:
            # The words may hold figures that change at every poll; the code does not.
            self._say("reason", clean_lines(batch.reason), batch.reason_code)
        if batch.state == "paused":
            self._say("paused", f"It is paused. To go on: batchyard resume {clean(batch.id)}")

    def _say(self, topic: str, text: str, gist: str = "") -> None:
        if self._said.get(topic) != (gist or text):
            self._said[topic] = gist or text
            progress.note(text)

    def _is_briefly_busy(self, batch: Batch) -> bool:
        """Even an idle pool looks busy until one of its hosts asks for work."""
        if batch.data.get("reason_code") != "hosts_busy":
            self._busy_since = None
            return False
        if self._busy_since is None:
            self._busy_since = time.monotonic()
        return time.monotonic() - self._busy_since < BUSY_SECONDS


def wait_for(batch: Batch, timeout: float | None = None) -> Report:
    try:
        batch.wait(timeout, on_update=Commentary())
    except KeyboardInterrupt:
        id = clean(batch.id)
        progress.note(f"Batch {id} carries on. To stop it: batchyard cancel {id}")
        raise
    failures = []
    if batch.counts["failed"]:
        failures = patiently(lambda: list(islice(batch.jobs("failed"), FAILURES_SHOWN)))
    return Report(batch.data, partial(printers.ended, failures=failures), ok=batch.ok)
