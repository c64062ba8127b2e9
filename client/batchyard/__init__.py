"""Batchyard's command line, Python SDK and host agent."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from batchyard.version import __version__

if TYPE_CHECKING:
    from batchyard.sdk import (
        Batch,
        BatchyardError,
        Broadcast,
        Client,
        LogChunk,
        OpenBatch,
        PausedItself,
        Result,
        Round,
        Stalled,
        Task,
        TaskFailed,
        Unreachable,
        WaitTimeout,
    )

__all__ = [
    "Batch",
    "BatchyardError",
    "Broadcast",
    "Client",
    "LogChunk",
    "OpenBatch",
    "PausedItself",
    "Result",
    "Round",
    "Stalled",
    "Task",
    "TaskFailed",
    "Unreachable",
    "WaitTimeout",
    "__version__",
]


def __getattr__(name: str) -> Any:
    # The server and every hook process import this package, and should not pay for requests.
    if name in __all__:
        return getattr(import_module("batchyard.sdk"), name)
    raise AttributeError(f"module 'batchyard' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
