"""Sending what running jobs print, with each sync."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress

from batchyard import wire
from batchyard.agent.attempt import LOGS, Attempt
from batchyard.agent.outputs import open_output
from batchyard.wire import FileKind, LogPiece, SyncReply, SyncRequest

_SHORT_SECONDS = 1.0
"""A job that has run for less will probably report before anybody looks."""
_END_BYTES = 64 * 1024
"""Of a log that nobody follows, the most that is sent at once. What came before is skipped."""
_FOLLOWED_BYTES = 512 * 1024
_CATCH_UP_SYNCS = 4
"""A followed log is sent in full, unless it gets this many syncs ahead."""


class LiveLogs:
    """A log's position moves only with a reply, so what a lost request carried is sent again."""

    def __init__(self) -> None:
        self._wanted = False
        self._followed: set[str] = set()
        self._sent: dict[tuple[str, FileKind], int] = {}

    def pieces(self, running: list[Attempt]) -> list[LogPiece]:
        """What is new, with a request's room split among the logs. Followed ones get more."""
        grown = list(self._grown(running)) if self._wanted else []
        grown = sorted(grown, key=lambda log: log[0].id not in self._followed)[: wire.MAX_ATTEMPTS]
        shares = [_FOLLOWED_BYTES if log[0].id in self._followed else _END_BYTES for log in grown]
        scale = min(wire.LIVE_LOG_BYTES / (sum(shares) or 1), 1)
        read = (self._read(*log, int(n * scale)) for log, n in zip(grown, shares, strict=True))
        return [piece for piece in read if piece]

    def note(self, request: SyncRequest, reply: SyncReply) -> None:
        self._wanted, self._followed = reply.takes_logs, set(reply.followed)
        held = {item.attempt for item in request.held}
        self._sent = {log: sent for log, sent in self._sent.items() if log[0] in held}
        self._sent |= {(p.attempt, p.kind): p.start + len(p.data) for p in request.logs}

    def _grown(self, running: list[Attempt]) -> Iterator[tuple[Attempt, FileKind, int]]:
        now = time.monotonic()
        for attempt in running:
            if attempt.id in self._followed or now - attempt.started_at >= _SHORT_SECONDS:
                for kind in LOGS:
                    with suppress(OSError):
                        size = attempt.moved_bytes[kind] + attempt.log(kind).lstat().st_size
                        if size > self._sent.get((attempt.id, kind), 0):
                            yield attempt, kind, size

    def _read(self, attempt: Attempt, kind: FileKind, size: int, room: int) -> LogPiece | None:
        start = self._sent.get((attempt.id, kind), 0)
        if size - start > room * (_CATCH_UP_SYNCS if attempt.id in self._followed else 1):
            start = size - room
        start = max(start, moved := attempt.moved_bytes[kind])
        try:
            with open_output(attempt.log(kind)) as file:
                data = os.pread(file.fileno(), room, start - moved)
        except OSError:
            return None
        # Once the job has ended, a long log is cut in place.
        return LogPiece(attempt.id, kind, start, data) if data and attempt.process else None
