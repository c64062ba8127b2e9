"""Telling the host's owner when an attempt has been given more time."""

import logging
from datetime import timedelta

from batchyard.wire import SyncReply, SyncRequest

log = logging.getLogger(__name__)


class Deadlines:
    """The server repeats an extension in every reply, so this remembers what was last told."""

    def __init__(self) -> None:
        self._told: dict[str, float] = {}

    def note(self, request: SyncRequest, reply: SyncReply, now: float) -> None:
        held = {item.attempt for item in request.held}
        self._told = {attempt: at for attempt, at in self._told.items() if attempt in held}
        for work in reply.work:
            if work.deadline_seconds is not None:
                self._told.setdefault(work.attempt, now + work.deadline_seconds)
        for attempt, left in reply.deadlines.items():
            if attempt in held and self._has_moved(attempt, left, now):
                self._told[attempt] = now + left
                log.info("Attempt %s has more time: %s left.", attempt, timedelta(0, round(left)))

    def _has_moved(self, attempt: str, left: float, now: float) -> bool:
        # Times are relative, so a slow reply alone makes a deadline seem a little later.
        noise = min(max(left / 10, 2), 60)
        return left > 0 and now + left > self._told.get(attempt, now) + noise
