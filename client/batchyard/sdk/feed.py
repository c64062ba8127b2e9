"""One stream of an open batch's results, shared out to the rounds that a script waits for."""

import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial

from batchyard.sdk.batch import Batch
from batchyard.sdk.connection import Connection, Json
from batchyard.sdk.following import outlasting, results_page, timed_out
from batchyard.sdk.lookout import Lookout
from batchyard.sdk.patience import pauses
from batchyard.sdk.rounds import Round
from batchyard.sdk.tasks import Task

WAIT_SECONDS = 5.0
"""After so long without a result, the script asks what holds its jobs up."""


class Feed:
    def __init__(self, connection: Connection, batch: Batch) -> None:
        self.batch, self._connection = batch, connection
        self._lookout = Lookout(connection, batch)
        self._changed = threading.Condition()
        self._rounds: dict[Round, None] = {}  # Those with jobs that the script has not been given.
        self._unclaimed: dict[int, Json] = {}  # By index. In a replay, they come before the round.
        self._first = self._last = 0  # The span of the sequence that has been read.
        self._mark = ""
        self._listening = False

    def watch(self, round: Round, *, from_start: bool = False) -> Round:
        """With ``from_start``, its results may have been shared out already."""
        after = round.data["after"]
        with self._changed:
            if after > self._last and not any(other.missing for other in self._rounds):
                self._first = self._last = after
            elif from_start or after < self._first:
                self._first, self._last = min(self._first, after), min(self._last, after)
            self._rounds[round] = None
            self._share_out()
        return round

    def tasks_of(self, round: Round, deadline: float, *, singly: bool) -> Iterator[Task]:
        """Unless they are wanted ``singly``, one request waits for all."""
        self._forget_retried(round, deadline)
        given: set[int] = set()
        while len(given) < len(round.indexes):
            self._wait_for(lambda: len(round.tasks) > len(given), [round], deadline, singly)
            with self._changed:
                new = [task for index, task in round.tasks.items() if index not in given]
            for task in new:
                given.add(task.index)
                yield self._give(task)

    def all_tasks(self, deadline: float) -> Iterator[Task]:
        """In the order of the sequence, so that a replay sees them as the first run did."""

        def oldest() -> Task | None:
            with self._changed:
                firsts = (next(iter(r.unread.values())) for r in self._rounds if r.unread)
                return min(firsts, key=lambda task: task.sequence, default=None)

        while rounds := list(self._rounds):
            self._wait_for(lambda: bool(oldest()) or not self._rounds, rounds, deadline, True)
            if task := oldest():
                yield self._give(task)

    def _give(self, task: Task) -> Task:
        round = task.round
        with self._changed:
            round.unread.pop(task.index, None)
            if not (round.unread or round.missing):
                self._rounds.pop(round, None)
        if round.sizes:
            task.values  # noqa: B018 - it raises if the task went wrong.
        return task

    def _forget_retried(self, round: Round, deadline: float) -> None:
        """A failure that the script was given before may have been retried since."""
        for task in [t for t in list(round.tasks.values()) if not t.ok]:
            if task.index in round.unread:
                continue
            job = outlasting(self.batch.id, deadline, partial(self.batch.job, task.name))
            if job["state"] != "failed":
                with self._changed:
                    if round.tasks.get(task.index) is task:
                        del round.tasks[task.index]
                self.watch(round)

    def _wait_for(
        self, is_met: Callable[[], bool], rounds: Collection[Round], deadline: float, singly: bool
    ) -> None:
        waits = pauses()
        while not is_met():
            began, before = time.monotonic(), (self._last, self._mark)
            has_more = self._listen(is_met, rounds, deadline, singly)
            if has_more or is_met():
                continue
            is_quiet, lasted = before == (self._last, self._mark), time.monotonic() - began
            self._lookout.check(rounds, self._mark, deadline, is_quiet=is_quiet)
            if time.monotonic() >= deadline:
                raise timed_out(self.batch.id)
            if is_quiet:  # If the server had no seat for the request, it answered at once.
                time.sleep(max(min(next(waits) - lasted, deadline - time.monotonic()), 0))

    def _listen(
        self, is_met: Callable[[], bool], rounds: Collection[Round], deadline: float, singly: bool
    ) -> bool:
        """Make one request, or wait for another thread's. Returns whether more is to be had."""
        seconds = max(min(WAIT_SECONDS, deadline - time.monotonic()), 0)
        with self._changed:
            if is_met():
                return False
            if self._listening:
                self._changed.wait(seconds)
                return False
            under_way = [round for round in self._rounds if round.missing]
            count = under_way[0].missing if under_way == rounds and not singly else 1
            self._listening = count == 1  # No other thread should wait for one that takes long.
            after = self._last
            query = {"wait": seconds, "count": count, "mark": self._mark, "present": True}
        with self._then_waking(was_listening=count == 1):
            ask = partial(results_page, self._connection, self.batch.id, after=after, **query)
            page = outlasting(self.batch.id, deadline, ask)
            self._take(page, after)
        return bool(page["next"])

    @contextmanager
    def _then_waking(self, *, was_listening: bool) -> Iterator[None]:
        try:
            yield
        finally:
            with self._changed:
                self._listening &= not was_listening
                self._changed.notify_all()

    def _take(self, page: Json, after: int) -> None:
        with self._changed:
            self._mark = page["mark"]
            if after > self._last:  # The feed was wound back meanwhile.
                return
            for result in page["results"]:
                if result["sequence"] > self._last:
                    self._unclaimed.pop(result["index"], None)
                    self._unclaimed[result["index"]], self._last = result, result["sequence"]
            self._share_out()

    def _share_out(self) -> None:
        for index, result in list(self._unclaimed.items()):
            for round in self._rounds:
                if index in round.indexes:
                    self._unclaimed.pop(index, None)
                    known = round.tasks.get(index)
                    if not known or known.sequence < result["sequence"]:
                        task = Task(self._connection, result, round)
                        round.tasks[index] = round.unread[index] = task
