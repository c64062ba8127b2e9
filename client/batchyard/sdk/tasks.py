"""A job of a round that has ended, and how the script is told when one goes wrong."""

import json
import reprlib
from functools import cached_property
from typing import TYPE_CHECKING, Any

from batchyard.names import MAP_RESULTS
from batchyard.sdk.connection import Connection, Json
from batchyard.sdk.errors import BatchyardError
from batchyard.sdk.results import Result

if TYPE_CHECKING:
    from batchyard.sdk.rounds import Round

LOG_LINES, LOG_CHARACTERS = 30, 4000


class TaskFailed(BatchyardError):
    """A task failed, is held, or left no proper results. The message ends with its log."""

    job: str
    round: int
    positions: range
    """Of its items, among the round's."""
    items: list[Any]
    stderr: str

    @classmethod
    def of(cls, round: "Round", job: Json, stderr: str, code: str, what: str) -> "TaskFailed":
        """``what`` reads on from the job's name."""
        positions = round.positions(job["index"])
        items = round.items[positions.start : positions.stop]
        place = f"round {round.number} of batch {round.batch.id}"
        if positions:
            last = f" to {positions[-1]}" if positions[1:] else ""
            place += f", item{'s' * bool(last)} {positions[0]}{last}"
            place += f": {reprlib.repr(items)}" if items else ""
        detail = f"Job {job['name']} ({place}) {what}"
        if tail := "\n".join(stderr[-LOG_CHARACTERS:].splitlines()[-LOG_LINES:]):
            detail += f"\nThe end of its stderr:\n{tail}"
        error = cls(code, detail, {"job": job["name"], "round": round.number})
        error.job, error.round, error.stderr = job["name"], round.number, stderr
        error.positions, error.items = positions, items
        return error


class Task(Result):
    """A job of a ``round``. In a map, it had the `items` at these ``positions``."""

    def __init__(self, connection: Connection, data: Json, round: "Round") -> None:
        super().__init__(connection, data)
        self.round = round
        self.positions = round.positions(data["index"])

    @property
    def items(self) -> list[Any]:
        return self.round.items[self.positions.start : self.positions.stop]

    @cached_property
    def values(self) -> list[Any]:
        """Of a map's task, the result for each item. Raises `TaskFailed` if there are none."""
        if not self.ok:
            again = f"To run it again: batchyard retry {self.round.batch.id}"
            raise self._failure("task_failed", f"failed. {self.reason} {again}")
        if MAP_RESULTS not in self.outputs:
            raise self._bad(f"wrote no {MAP_RESULTS}")
        try:
            values = json.loads(self.read(MAP_RESULTS))
        except (ValueError, RecursionError) as error:
            raise self._bad(f"wrote a {MAP_RESULTS} that is not JSON ({error})") from None
        if not isinstance(values, list):
            raise self._bad(f"wrote {reprlib.repr(values)} to {MAP_RESULTS}")
        if len(values) != len(self.positions):
            raise self._bad(f"wrote an array of {len(values)} for its {len(self.positions)} items")
        return values

    def _bad(self, what: str) -> TaskFailed:
        rule = f"A task's {MAP_RESULTS} must be an array with one result for each item."
        return self._failure("bad_results", f"{what}. {rule}")

    def _failure(self, code: str, what: str) -> TaskFailed:
        return TaskFailed.of(self.round, self.data, self.stderr, code, what)
