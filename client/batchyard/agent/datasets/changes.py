"""Learning, at no cost for each file, whether anything was written in some folders."""

import ctypes
import os
import sys
import threading
from contextlib import suppress
from functools import cached_property

# From <sys/inotify.h>: MODIFY, ATTRIB, CLOSE_WRITE, MOVED_FROM, MOVED_TO, CREATE, DELETE,
# DELETE_SELF and MOVE_SELF.
_WRITES = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200 | 0x400 | 0x800


class Changes:
    """One count for all the folders, since the versions of a dataset share their files."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._count = 0

    @cached_property
    def _events(self) -> int:
        """Negative where there is no inotify, or the user has used up their share of it."""
        if sys.platform != "linux":
            return -1
        return int(ctypes.CDLL(None).inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))

    def watch(self, folder: str) -> bool:
        """Whether writes to the files right in this folder will count."""
        with self._lock:
            events, path = self._events, os.fsencode(folder)
        return events >= 0 and ctypes.CDLL(None).inotify_add_watch(events, path, _WRITES) >= 0

    def count(self) -> int:
        """It rises with whatever was written before the call."""
        with self._lock, suppress(BlockingIOError):
            while self._events >= 0 and os.read(self._events, 1 << 16):
                self._count += 1
        return self._count
