"""Waiting for a batch, saying what holds it up."""

import time
from functools import partial

from batchyard.cli import forecasts, pipelines, printers, steps, trials
from batchyard.cli.report import Report
from batchyard.cli.text import clean, clean_lines
from batchyard.sdk import Batch, PausedItself, Stalled, progress
from batchyard.sdk.connection import Json
from batchyard.sdk.patience import patiently

BUSY_SECONDS = 5
CAUSES_SHOWN = 5
SLIP_SECONDS = 30
IN_LINE = ("hosts_busy", "others_ahead", "own_batch_ahead", "owners_batch_ahead")


class Commentary:
    """Tells of each change in why a batch waits, how its preparation goes, or when it will end."""

    def __init__(self) -> None:
        self._busy_since: float | None = None
        self._said: dict[str, object] = {}
        self._forecast: Json | None = None
        self._pipeline = pipelines.News()

    def __call__(self, batch: Batch) -> None:
        if batch.done or batch.data.get("paused_itself") or batch.data.get("stalled"):
            return
        if batch.progress:
            self._say("progress", f"Preparing: {printers.preparing(batch.progress)}")
        if batch.prepared is not None:
            self._say("prepared", f"The app replied: {printers.reply(batch.prepared)}")
        if not self._is_briefly_busy(batch) and batch.reason:
            # The words may hold figures that change at every poll; the code does not.
            # A batch that shares the pool goes in and out of turn, so each of those is said once.
            topic = batch.reason_code if batch.reason_code in IN_LINE else "reason"
            self._say(topic, clean_lines(batch.reason), batch.reason_code)
        if batch.state == "paused":
            self._say("paused", f"It is paused. To go on: batchyard resume {clean(batch.id)}")
        for line in self._pipeline.of(batch):
            progress.note(line)
        if (forecast := batch.data.get("forecast")) and self._is_news(forecast):
            self._forecast = forecast
            progress.note(f"It should end {forecasts.finish(forecast)}.")
            if forecasts.is_assumed(forecast):
                self._say("assumed", forecasts.ASSUMED)

    def _is_news(self, forecast: Json) -> bool:
        """A forecast shifts at every poll. It is news once it leaves the range that was told."""
        if not (told := self._forecast) or told["basis"] != forecast["basis"]:
            return True
        soonest, latest = (forecasts.seconds_until(told[key]) for key in ("soonest", "latest"))
        likely = forecasts.seconds_until(forecast["likely"])
        return not soonest - SLIP_SECONDS <= likely <= latest + SLIP_SECONDS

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
    except PausedItself:
        return Report(batch.data, lambda _: trials.stopped(batch), ok=False)
    except Stalled:
        return Report(batch.data, steps.stalled, ok=False)
    except KeyboardInterrupt:
        id = clean(batch.id)
        progress.note(f"Batch {id} carries on. To stop it: batchyard cancel {id}")
        if batch.data.get("is_pipeline"):
            progress.note(f"To let its stages finish their items first: batchyard close {id}")
        raise
    groups = patiently(batch.failures)[:CAUSES_SHOWN] if batch.counts["failed"] else []
    return Report(batch.data, partial(printers.ended, groups=groups), ok=batch.ok)
