"""What this host has ready for jobs, such as datasets and environments. Each is a SHA-256."""

import threading
from collections.abc import Iterable

from batchyard.wire import MAX_HOLDINGS

FILES = "files"
"""The cache's big files. The first of them fill the room that the other stores leave."""


class Holdings:
    """Each store says what it holds. The server hears of it with the next sync."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_store: dict[str, list[str]] = {}
        self.digests: list[str] = []

    def note(self, store: str, digests: Iterable[str]) -> None:
        """Replace all that ``store`` holds."""
        with self._lock:
            self._by_store[store] = list(digests)
            stores = sorted(self._by_store, key=lambda name: name == FILES)
            held = dict.fromkeys(digest for name in stores for digest in self._by_store[name])
            self.digests = sorted(list(held)[:MAX_HOLDINGS])
