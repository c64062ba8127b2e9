"""The Python SDK: submit batches, follow them and fetch their results."""

from batchyard.sdk.batch import Batch
from batchyard.sdk.broadcasts import Broadcast
from batchyard.sdk.client import Client
from batchyard.sdk.errors import BatchyardError, PausedItself, Stalled, Unreachable, WaitTimeout
from batchyard.sdk.logs import LogChunk
from batchyard.sdk.open_batch import OpenBatch
from batchyard.sdk.results import Result
from batchyard.sdk.rounds import Round
from batchyard.sdk.tasks import Task, TaskFailed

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
]
