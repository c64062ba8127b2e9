"""Finding out why a round's results do not come, and whether they ever will."""

from collections.abc import Collection
from functools import partial

from batchyard.sdk import progress
from batchyard.sdk.batch import Batch
from batchyard.sdk.connection import Connection, Json
from batchyard.sdk.errors import BatchyardError
from batchyard.sdk.following import UNREMARKABLE, outlasting, require_going
from batchyard.sdk.results import Result
from batchyard.sdk.rounds import Round
from batchyard.sdk.tasks import TaskFailed


class Lookout:
    def __init__(self, connection: Connection, batch: Batch) -> None:
        self._connection, self._batch = connection, batch
        self._mark = ""
        self._told: set[str] = set()

    def check(
        self, rounds: Collection[Round], mark: str, deadline: float, *, is_quiet: bool
    ) -> None:
        """Raise if the rounds cannot end unless someone acts. If they only wait, say why, once."""
        batch = self._batch
        if not (is_quiet or mark != self._mark or self._is_troubled):
            return
        outlasting(batch.id, deadline, batch.refresh)
        self._mark = mark
        outlasting(batch.id, deadline, partial(self._raise_trouble, rounds))
        if is_quiet and batch.reason_code not in (*UNREMARKABLE, *self._told):
            self._told.add(batch.reason_code)
            progress.note(f"Batch {batch.id} is waiting. {batch.reason}")

    @property
    def _is_troubled(self) -> bool:
        batch = self._batch
        return bool(batch.counts["held"] or batch.counts["cancelled"] or batch.state != "active")

    def _raise_trouble(self, rounds: Collection[Round]) -> None:
        batch = self._batch
        if batch.state == "cancelled":
            raise BatchyardError("cancelled", f"Batch {batch.id} has been cancelled.")
        for job in batch.jobs("held") if batch.counts["held"] else ():
            advice = "Call the batch's retry() with new limits, and wait for the round again."
            self._raise_for(rounds, job, "task_held", f"is held. {job['reason']} {advice}")
        for job in batch.jobs("cancelled") if batch.counts["cancelled"] else ():
            self._raise_for(rounds, job, "cancelled", "has been cancelled.")
        if batch.paused_itself and batch.failing_job:
            what = f"failed. {batch.reason}"
            self._raise_for(rounds, batch.job(batch.failing_job), "task_failed", what)
        require_going(batch.data)

    def _raise_for(self, rounds: Collection[Round], job: Json, code: str, what: str) -> None:
        for round in rounds:
            if job["index"] in round.indexes:
                raise TaskFailed.of(round, job, self._stderr(job["name"]), code, what)

    def _stderr(self, name: str) -> str:
        """Of the last attempt that has left any: the job may be running again."""
        attempts = reversed(self._batch.job(name)["attempts"])
        return next(filter(None, (Result(self._connection, a).stderr for a in attempts)), "")
