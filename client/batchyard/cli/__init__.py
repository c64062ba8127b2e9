"""The ``batchyard`` command."""

from batchyard.cli.program import main

__all__ = ["main"]
