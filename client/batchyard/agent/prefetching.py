"""Fetching broadcasts into the cache, beside the jobs and ahead of those that will read them."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial

from batchyard.agent.cache import Cache
from batchyard.agent.errors import Abandoned, Failed, Unavailable, readable
from batchyard.agent.origin import Extent, Reading
from batchyard.agent.server import Server, backoff
from batchyard.broadcasts import Progress, WantedFile
from batchyard.relays import Join
from batchyard.wire import SyncReply, SyncRequest

log = logging.getLogger(__name__)

FILES_AT_ONCE = 2
"""Streams do not count, since one may be quiet for hours."""
_LONGEST_PAUSE_SECONDS = 30

Start = Callable[[Callable[[], None]], object]


class Prefetcher:
    """Asks what there is to fetch when a sync says that it has changed. Each gets a thread."""

    def __init__(self, server: Server, cache: Cache, start: Start) -> None:
        self._server = server
        self._cache = cache
        self._start = start
        self._broadcasts = 0
        self._due = threading.Event()
        self._under_way: set[int] = set()
        self._turns = threading.Semaphore(FILES_AT_ONCE)

    def note(self, request: SyncRequest, reply: SyncReply) -> None:
        """A host that asks for no jobs, as on battery, leaves new broadcasts for later too."""
        if reply.broadcasts != self._broadcasts and not request.trouble:
            self._broadcasts = reply.broadcasts
            self._due.set()

    def keep_fetching(self) -> None:
        pause, pauses = None, backoff(_LONGEST_PAUSE_SECONDS)
        while True:
            self._due.wait(pause)
            self._due.clear()
            # Noted first: one that ends while the server answers may still be in the answer.
            under_way = set(self._under_way)
            try:
                wanted = self._server.list_broadcasts()
            except Unavailable:
                pause = next(pauses)
                continue
            pause, pauses = wanted.ask_again_seconds, backoff(_LONGEST_PAUSE_SECONDS)
            for file in wanted.files:
                if file.broadcast not in under_way:
                    self._under_way.add(file.broadcast)
                    self._start(partial(self._prefetch, file))

    def _prefetch(self, file: WantedFile) -> None:
        origin = _Origin(self._server, file)
        try:
            with self._turns if file.sha256 else nullcontext():
                teller = _Teller(self._server, file.broadcast, origin.cancelled)
                self._start(teller.keep_telling)
                error = self._fetch(origin, teller, file.executable)
            teller.tell_end(error)
        except Abandoned:
            log.info("Dropped %s, which has been removed or has expired.", origin.name)
        origin.cancelled.set()
        self._under_way.remove(file.broadcast)
        self._due.set()  # Its sender may have repeated it meanwhile.

    def _fetch(self, origin: "_Origin", teller: "_Teller", executable: bool) -> str:
        """Returns what went wrong, if anything."""
        try:
            self._cache.prefetch(origin, teller.note, executable=executable)
        except (Failed, OSError) as error:
            log.warning("Cannot fetch %s: %s", origin.name, error)
            return readable(getattr(error, "strerror", None) or str(error))
        log.info("The cache has %s.", origin.name)
        return ""


class _Teller:
    """Tells the server how a copy gets on, and so also hears if it is no longer wanted."""

    def __init__(self, server: Server, broadcast: int, over: threading.Event) -> None:
        self._tell = partial(server.tell_progress, broadcast)
        self._over = over
        self._began = time.monotonic()
        self._received = 0

    def note(self, received: int) -> None:
        self._received = received

    def keep_telling(self) -> None:
        pause = 0.5
        while not self._over.wait(pause):
            try:
                with suppress(Unavailable):
                    pause = self._tell(self._progress()).tell_again_seconds
            except Abandoned:
                self._over.set()

    def tell_end(self, error: str) -> None:
        last = self._progress()
        last.ended, last.error = True, error
        for pause in backoff(_LONGEST_PAUSE_SECONDS):
            with suppress(Unavailable):
                self._tell(last)
                return
            time.sleep(pause)

    def _progress(self) -> Progress:
        return Progress(self._received, time.monotonic() - self._began)


class _Origin:
    """The server's copy of a broadcast, as `origin.Origin` describes."""

    def __init__(self, server: Server, file: WantedFile) -> None:
        self._server = server
        self._file = file
        self._pauses = _pauses_for_more()
        self.name = f"broadcast {file.broadcast}"
        self.cancelled = threading.Event()
        self.join = Join(sha256=file.sha256, broadcast=file.broadcast)

    def extent(self) -> Extent:
        if not self._file.sha256:
            self._file = self._server.broadcast(self._file.broadcast)
        return Extent(self._file.size, self._file.sha256)

    def read(self, offset: int, direct: bool) -> Reading:
        if self._file.sha256:
            return self._server.download_broadcast(self._file.broadcast, offset, direct)
        return self._read_stream(offset)

    @contextmanager
    def _read_stream(self, offset: int) -> Iterator[tuple[int, Iterator[bytes]]]:
        """The host does the waiting, so a quiet stream holds none of the server's threads."""
        if offset < self._file.size:
            self._pauses = _pauses_for_more()
        elif self.cancelled.wait(next(self._pauses)):
            raise Abandoned
        with self._server.read_stream(self._file.broadcast, offset) as chunks:
            yield offset, chunks


def _pauses_for_more() -> Iterator[float]:
    return backoff(longest=1)
