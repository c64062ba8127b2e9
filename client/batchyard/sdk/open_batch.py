"""A batch that a script feeds round by round."""

import math
import threading
import uuid
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any, Self

from batchyard.sdk import items as json_items
from batchyard.sdk import progress
from batchyard.sdk.batch import Batch
from batchyard.sdk.connection import Connection, Json
from batchyard.sdk.draft import Draft, compose
from batchyard.sdk.errors import BatchyardError
from batchyard.sdk.feed import Feed
from batchyard.sdk.following import deadline_in, outlasting, results_page
from batchyard.sdk.patience import patiently
from batchyard.sdk.results import Result
from batchyard.sdk.rounds import EMPTY, Round
from batchyard.sdk.submission import Submission, file_params
from batchyard.sdk.tasks import Task


class OpenBatch(Batch):
    """From `Client.open` or `Client.attach`. Several threads may use one.

    With ``replay``, the script's rounds are numbered from 1, and any that the batch has already
    are not run again. Without, they follow whatever rounds it has.
    """

    def __init__(
        self, connection: Connection, data: Json, warnings: Iterable[str] = (), *, replay: bool
    ) -> None:
        super().__init__(connection, data, warnings)
        self._replay, self._sent = replay, 0
        self._sending = threading.Lock()
        self._feed = Feed(connection, self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """After an exception the batch stays open, so that the script can come back to it."""
        if error is None:
            self._close_unless_deleted()
        elif self.data["open"] and getattr(error, "code", "") != "not_found":
            progress.note(f"Batch {self.id} is left open. To stop it: batchyard cancel {self.id}")

    def map(
        self,
        items: Iterable[Any],
        shared: Any = None,
        groups: int | None = None,
        *,
        needs: Json | None = None,
        timeout: float | None = None,
    ) -> list[Any]:
        """Run a round over the items, and return a result for each, in order.

        Raises `TaskFailed` as soon as a task has failed.
        """
        return self.start_map(items, shared, groups, needs=needs).results(timeout)

    def start_map(
        self,
        items: Iterable[Any],
        shared: Any = None,
        groups: int | None = None,
        *,
        needs: Json | None = None,
    ) -> Round:
        """Every task gets ``shared``. Unless ``groups`` says how many, the hosts decide."""
        if not (listed := json_items.listed(items, "items")):
            return Round(self._feed, EMPTY)
        keys = {"items": listed, "shared": shared, "groups": groups, "needs": needs}
        with self._sending:
            data = self._post(json_items.encode(keys | self._number()))
            self._sent += 1
            return self._feed.watch(Round(self._feed, data, listed))

    def add(
        self,
        jobs: Json | Iterable[Json],
        *,
        params: Json | None = None,
        files: Any = None,
        needs: Json | None = None,
    ) -> Round:
        """Start a round of jobs, each with any of ``name``, ``params`` and ``files``.

        The ``params`` and ``files`` given here are for each of them.
        """
        if not (listed := json_items.listed([jobs] if isinstance(jobs, Mapping) else jobs, "jobs")):
            return Round(self._feed, EMPTY)
        keys = {"jobs": listed, "params": params, "files": files, "needs": needs}
        draft = compose(None, keys, lambda keys: self._file_params)
        with self._sending:
            data = self._send(Draft(draft.body | self._number()))
            self._sent += 1
            return self._feed.watch(Round(self._feed, data))

    def as_completed(self, timeout: float | None = None) -> Iterator[Task]:
        """Yield each job of this script's rounds as it ends, unless it was given already.

        Rounds that are started meanwhile count too. It ends when none is under way.
        """
        return self._feed.all_tasks(deadline_in(timeout))

    def ended(self, after: int = 0, wait: float = 0) -> list[Result]:
        """The next jobs to have ended since the ``sequence`` ``after``, whoever added them."""
        query = {"after": after, "wait": wait, "present": True}
        page = patiently(partial(results_page, self._connection, self.id, **query))
        return [Result(self._connection, item) for item in page["results"]]

    def round(self, number: int) -> Round:
        """One that was added earlier. Its results can be had, but not its items."""
        for data in self.rounds():
            if data["number"] == number:
                return self._feed.watch(Round(self._feed, data), from_start=True)
        raise BatchyardError("not_found", f"Batch {self.id} has no round {number}.")

    def _close_unless_deleted(self) -> None:
        """The script has its results by now, and should not lose them over this."""
        try:
            patiently(self.close)
        except BatchyardError as error:
            if error.code != "not_found":
                raise

    def _number(self) -> Json:
        return {"number": self._sent + 1} if self._replay else {}

    @cached_property
    def _file_params(self) -> list[str]:
        return [] if self.app == "script" else file_params(self._connection, self.app)

    def _send(self, draft: Draft) -> Json:
        """With no local file, there is nothing to ask the server first."""
        if not any(draft.files()):
            return self._post(draft.encode(lambda file: {}))
        return Submission(self._connection, None, draft.body, self._route + "rounds/").submit()[0]

    def _post(self, body: bytes) -> Json:
        headers = {"Content-Type": "application/json", "Idempotency-Key": str(uuid.uuid4())}
        post = partial(self._connection.json, "POST", self._route + "rounds/", expect="number")
        return outlasting(self.id, math.inf, partial(post, data=body, headers=headers))
