"""Waiting for another thread that is fetching or building the same thing."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from batchyard.agent.errors import Abandoned


@contextmanager
def turn(lock: threading.Lock, cancelled: threading.Event) -> Iterator[None]:
    """Hold the lock for the block, unless the waiter is ``cancelled`` before it is free."""
    while not lock.acquire(timeout=0.2):
        if cancelled.is_set():
            raise Abandoned
    try:
        yield
    finally:
        lock.release()
