"""The Python SDK: submit batches, follow them and fetch their results."""

from batchyard.sdk.batch import Batch
from batchyard.sdk.client import Client
from batchyard.sdk.errors import BatchyardError, PausedItself, Unreachable, WaitTimeout
from batchyard.sdk.logs import LogChunk
from batchyard.sdk.results import Result

__all__ = [
    "Batch",
    "BatchyardError",
    "Client",
    "LogChunk",
    "PausedItself",
    "Result",
    "Unreachable",
    "WaitTimeout",
]
