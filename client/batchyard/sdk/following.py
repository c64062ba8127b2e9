"""What every wait for a batch shares."""

import math
import time
from collections.abc import Callable
from typing import TypeVar

from batchyard.sdk.connection import Connection, Json, segment
from batchyard.sdk.errors import PausedItself, Stalled, Unreachable, WaitTimeout
from batchyard.sdk.patience import patiently

T = TypeVar("T")

OUTAGE_SECONDS = 3600.0
"""How long a wait outlasts a silent server."""
HELD_FOR_LIMITS = ("jobs_held", "first_jobs_held", "trial_held")
"""The reasons for which a batch pauses itself when its jobs pass a limit."""
UNREMARKABLE = (None, "", "hosts_busy", "awaiting_jobs")
"""The reasons for waiting that a script is not told of."""


def deadline_in(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


def outlasting(batch_id: int, deadline: float, call: Callable[[], T]) -> T:
    try:
        return patiently(call, min(OUTAGE_SECONDS, deadline - time.monotonic()))
    except Unreachable as error:
        if time.monotonic() >= deadline:
            raise timed_out(batch_id) from error
        raise


def timed_out(batch_id: int) -> WaitTimeout:
    return WaitTimeout("timeout", f"Stopped waiting for batch {batch_id}, which carries on.")


def results_page(connection: Connection, batch_id: int, **query: object) -> Json:
    """With ``wait``, the server holds its answer until there is news."""
    return connection.page(f"batches/{segment(batch_id)}/results/", content="true", **query)


def require_going(batch: Json) -> None:
    """Raise if the batch stands still until its submitter acts."""
    if batch.get("stalled"):
        detail = f"Batch {batch['id']} cannot go on. {batch['reason']}"
        raise Stalled("stalled", detail, {"reason_code": batch["reason_code"]})
    if not batch.get("paused_itself"):
        return
    if batch["reason_code"] in HELD_FOR_LIMITS:
        advice = "Look at its failures(), then call retry() with new limits, or cancel()."
    else:
        advice = "Look at its failures() or trial_report(), then call resume() or cancel()."
    detail = f"Batch {batch['id']} has paused itself. {batch['reason']} {advice}"
    raise PausedItself("paused_itself", detail, {"reason_code": batch["reason_code"]})
