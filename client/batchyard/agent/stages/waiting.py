"""How the tasks of a stage wait: for one another, and for what blocks."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


def first_of(error: Exception) -> Exception:
    """What went wrong first, however many groups of tasks it has come through."""
    return first_of(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error


class Changes:
    """Whoever changes anything calls `note`, and all who wait look at their conditions again."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._event = asyncio.Event()

    def note(self) -> None:
        self._event.set()
        self._event.clear()

    def from_thread(self, change: Callable[[], None] = lambda: None) -> None:
        """Make a change in the stage's own thread, unless the stage is over."""
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(change)
            self._loop.call_soon_threadsafe(self.note)

    async def until(self, holds: Callable[[], object], seconds: float | None = None) -> None:
        if seconds is not None:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self.until(holds)
            return
        while not holds():
            await self._event.wait()


class Helper:
    """A thread for calls over the network. Unlike an executor's, it is never waited for."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()

    def __enter__(self) -> "Helper":
        threading.Thread(target=self._work, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._calls.put(None)

    async def do(self, call: Callable[[], T]) -> T:
        future: Future[T] = Future()
        self._calls.put((future, call))
        return await asyncio.wrap_future(future)

    def _work(self) -> None:
        for future, call in iter(self._calls.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call())
                except Exception as error:
                    future.set_exception(error)
