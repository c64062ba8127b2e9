"""What the SDK raises. Local faults have the same shape as the server's problems."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class BatchyardError(Exception):
    """A refusal or failure. Branch on ``code``; ``detail`` is for people."""

    def __init__(self, code: str, detail: str, problem: dict[str, Any] | None = None) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail
        self.problem = {"type": "about:blank", **(problem or {}), "code": code, "detail": detail}

    def __str__(self) -> str:
        return self.detail

    @property
    def status(self) -> int | None:
        """The HTTP status, if the server answered."""
        return self.problem.get("status")

    @property
    def errors(self) -> list[dict[str, Any]]:
        """Each fault in a submission, with its ``code``, ``field`` and ``detail``."""
        return self.problem.get("errors") or []


class Unreachable(BatchyardError):
    """The server did not answer, or its answer was cut. Trying again may help."""


class Throttled(Unreachable):
    """The server wants a pause of ``seconds`` before the next request."""

    def __init__(self, detail: str, seconds: float) -> None:
        super().__init__("too_many_requests", detail, {"status": 429})
        self.seconds = seconds


class WaitTimeout(BatchyardError, TimeoutError):
    """The batch had not ended when the time to wait ran out. It carries on."""


class PausedItself(BatchyardError):
    """The batch waits for its submitter: its trial is over, or its first jobs all failed."""


class Stalled(BatchyardError):
    """A step cannot go on, since a batch before it has failed, or needs a decision, or has gone."""


@contextmanager
def explaining_file_errors() -> Iterator[None]:
    """Word a failure of this computer's disk, naming the file."""
    try:
        yield
    except BatchyardError:
        raise
    except OSError as error:
        name = error.filename2 or error.filename
        cause = error.strerror or str(error)
        detail = f"Cannot use “{name}”: {cause}." if name else f"{cause}."
        raise BatchyardError("local_file", detail) from error
