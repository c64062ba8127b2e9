"""Following a log: the end of it that hosts send while an attempt runs, then the stored one.

A position counts the bytes that the job wrote, so it means the same in both.
"""

import codecs
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Case, F, When
from django.utils import timezone

from batchyard import wire
from scheduler.dispatch import news
from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt, AttemptState, LivePiece

KEPT_BYTES = 1024 * 1024
"""Of each log of a running attempt, and the rest of the piece in which that begins."""
PIECE_BYTES = 16 * 1024
"""A piece grows until it is this large, so that a log has few rows and none is long rewritten."""
END_BYTES = 64 * 1024
READ_BYTES = 512 * 1024
FOLLOWED_FOR = timedelta(seconds=30)
MAX_POSITION = 2**62

_CONTINUATIONS = bytes(range(0x80, 0xC0))


@dataclass(frozen=True)
class Chunk:
    """A ``start`` beyond the ``since`` that was asked for means that the bytes between are gone."""

    start: int
    content: bytes
    ended: bool  # Nothing follows, now or later.

    @property
    def end(self) -> int:
        """The next ``since``."""
        return self.start + len(self.content)


def read(attempt: Attempt, kind: str, since: int | None = None) -> Chunk:
    """The log from ``since`` on, or else its end. Giving ``since`` has the host send it sooner."""
    since = None if since is None else min(max(since, 0), MAX_POSITION)
    latest = Attempt.objects.filter(pk=attempt.pk).only("state", "followed_until").first()
    if not latest or latest.state != AttemptState.RUNNING:
        return _whole_characters(_stored(attempt, kind, since), since)
    if since is not None:
        _follow(latest, timezone.now())
    return _whole_characters(_live(attempt, kind, since), since)


def _follow(attempt: Attempt, now: datetime) -> None:
    until = attempt.followed_until or now
    if until - now < FOLLOWED_FOR / 2:
        with transaction.atomic():
            Attempt.objects.filter(pk=attempt.pk).update(followed_until=now + FOLLOWED_FOR)
            if until <= now:
                news.announce()


def _span(first: int, end: int, since: int | None) -> tuple[int, int]:
    """Where to start, and how much to read, in a log that is there from ``first`` to ``end``."""
    start = max(first, end - END_BYTES if since is None else since)
    return start, min(max(end - start, 0), READ_BYTES)


def _live(attempt: Attempt, kind: str, since: int | None) -> Chunk:
    pieces = list(attempt.live_pieces.filter(kind=kind, end__gt=since or 0).order_by("start"))
    if not pieces:
        return Chunk(since or 0, b"", ended=False)
    start, size = _span(pieces[0].start, pieces[-1].end, since)
    content = b"".join(piece.data for piece in pieces)[start - pieces[0].start :]
    return Chunk(start, content[:size], ended=False)


def _stored(attempt: Attempt, kind: str, since: int | None) -> Chunk:
    if not (log := attempt.outputs.filter(kind=kind, name="").first()):
        return Chunk(since or 0, b"", ended=True)
    with log.open() as file:
        notice = wire.CUT_NOTICE.match(file.read(100))
        first, heading = (int(notice[1].replace(b",", b"")), notice.end()) if notice else (0, 0)
        end = first + log.size - heading
        start, size = _span(first, end, since)
        file.seek(min(start, end) - first + heading)
        return Chunk(start, file.read(size), ended=start + size >= end)


def _whole_characters(chunk: Chunk, since: int | None) -> Chunk:
    """Cut between the characters of UTF-8, so that each chunk can be decoded on its own."""
    start, content = chunk.start, chunk.content
    if start > (since or 0):
        torn = len(content[:3]) - len(content[:3].lstrip(_CONTINUATIONS))
        start, content = start + torn, content[torn:]
    if not chunk.ended:
        decoder = codecs.getincrementaldecoder("utf-8")("ignore")
        decoder.decode(content[-3:])
        content = content[: len(content) - len(decoder.getstate()[0])]
    return Chunk(start, content, chunk.ended)


def take(books: Books, sent: list[wire.LogPiece], attempts: dict[str, Attempt]) -> None:
    """Keep what a host sends of the logs of ``attempts``, which are its own."""
    if not (arrivals := _acceptable(sent, attempts)):
        return
    kept = defaultdict(list)
    rows = LivePiece.objects.filter(attempt__in={attempt for attempt, _ in arrivals})
    if_small = Case(When(end__lt=F("start") + PIECE_BYTES, then="data"))
    for row in rows.defer("data").annotate(small_data=if_small).order_by("start"):
        kept[row.attempt_id, row.kind].append(row)
    added, dropped = [], []
    for (attempt, kind), piece in arrivals.items():
        old = kept[attempt.pk, kind]
        if old and piece.start + len(piece.data) <= old[-1].end:
            continue  # A repeat.
        start, data = piece.start, piece.data
        if old and start <= old[-1].end:
            start, data = old[-1].end, data[old[-1].end - start :]
            if (small := old[-1].small_data) is not None:
                start, data = old[-1].start, bytes(small) + data
            oldest = start + len(data) - KEPT_BYTES
            old = [row for row in old if row.end <= oldest or row.start == start]
        dropped += [row.pk for row in old]
        end = start + len(data)
        added.append(LivePiece(attempt=attempt, kind=kind, start=start, end=end, data=data))
        if not attempt.has_live_log:
            attempt.has_live_log = True
            books.changed(attempt)
    LivePiece.objects.filter(pk__in=dropped).delete()
    LivePiece.objects.bulk_create(added)


def _acceptable(
    sent: list[wire.LogPiece], attempts: dict[str, Attempt]
) -> dict[tuple[Attempt, str], wire.LogPiece]:
    """A piece for each log, within the limit of a request. The others are not worth a refusal."""
    found, room = {}, wire.LIVE_LOG_BYTES
    for piece in sent[: 2 * wire.MAX_ATTEMPTS]:
        attempt = attempts.get(piece.attempt)
        if not attempt or attempt.state != AttemptState.RUNNING:
            continue
        is_log = piece.kind != wire.FileKind.OUTPUT
        if is_log and 0 <= piece.start < MAX_POSITION and 0 < len(piece.data) <= room:
            found[attempt, piece.kind.value] = piece
            room -= len(piece.data)
    return found
