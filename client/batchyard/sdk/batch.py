"""A submitted batch."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from batchyard.names import LOG_NAMES, RESULTS_TABLE
from batchyard.sdk import fetching, following, progress
from batchyard.sdk.connection import Connection, Json, segment
from batchyard.sdk.draft import PathLike
from batchyard.sdk.errors import BatchyardError, Unreachable, explaining_file_errors
from batchyard.sdk.following import deadline_in
from batchyard.sdk.logs import LogChunk, LogReader, chosen_attempt
from batchyard.sdk.patience import patiently, pauses
from batchyard.sdk.results import Record, Result
from batchyard.sdk.submission import Submission

T = TypeVar("T")

_NEVER = 2**62
"""No job ends after this sequence."""


class Batch(Record):
    """The API's fields are attributes, as of the last call; the field ``jobs`` is `counts`."""

    def __init__(self, connection: Connection, data: Json, warnings: Iterable[str] = ()) -> None:
        super().__init__(connection, data)
        self._route = f"batches/{segment(data['id'])}/"
        self.warnings = list(warnings)
        """What the server warned of when this batch was submitted."""

    def __repr__(self) -> str:
        return f"<Batch {self.id} {self.name!r}: {self.state}>"

    @property
    def counts(self) -> dict[str, int]:
        """``total``, and the number of jobs in each state."""
        return dict(self.data["jobs"])

    @property
    def done(self) -> bool:
        return self.state in ("finished", "cancelled", "rejected")

    @property
    def ok(self) -> bool:
        """Whether it has finished and every job succeeded."""
        return self.state == "finished" and self.counts["succeeded"] == self.counts["total"]

    def refresh(self) -> Self:
        self.data = self._connection.json("GET", self._route, expect="id")
        return self

    def wait(
        self, timeout: float | None = None, on_update: Callable[[Self], object] | None = None
    ) -> Self:
        """Return once the batch is `done`, however it went; `ok` tells.

        Raises `PausedItself` if it stops for a decision of yours, as when only held jobs are left.
        A pause by hand is waited out.
        """
        with progress.bar("Waiting", None, unit=" jobs") as bar:
            for _ in self._polls(deadline_in(timeout)):
                counts = self.counts
                bar.total = counts["total"] or None
                shown = ["running", "failed", *(["held"] if counts["held"] else [])]
                bar.set_postfix_str(", ".join(f"{counts[s]:,} {s}" for s in shown), refresh=False)
                progress.move(bar, counts["succeeded"] + counts["failed"] + counts["cancelled"])
                if on_update:
                    on_update(self)
        return self

    def wait_for_trial(self, timeout: float | None = None) -> Json:
        """Wait until the jobs of a ``trial`` have ended, and return `trial_report`."""
        for _ in self._polls(deadline_in(timeout)):
            if self.paused_itself or not (self.state == "preparing" or self.counts["held"]):
                break
        self._raise_if_rejected()
        return self.trial_report()

    def trial_report(self) -> Json:
        """The time, memory and output of the jobs that were tried, and what all would take."""
        return self._connection.json("GET", self._route + "trial/", expect="jobs")

    def environment(self) -> Json:
        """The versions that hosts have installed for ``env``, and the logs of failed builds."""
        return self._connection.json("GET", self._route + "environment/", expect="locks")

    def relays(self) -> list[Json]:
        """The biggest files that its hosts have passed on, each with the peers that failed."""
        try:
            return self._connection.json("GET", self._route + "relays/", expect="files")["files"]
        except BatchyardError as error:
            if error.status != 404:  # The hosts of an older server pass nothing on.
                raise
            return []

    def pipeline(self) -> Json:
        """A pipeline's ``stages`` and ``edges`` with their hosts and rates, and its bottleneck."""
        return self._connection.json("GET", self._route + "pipeline/", expect="stages")

    def provenance(self) -> Json:
        """What it takes to repeat the batch, once it has ended."""
        return self._connection.json("GET", self._route + "provenance.json", expect="format")

    def stream_provenance(self) -> Iterator[bytes]:
        """The same as the blocks of a JSON file, for a batch that is too big to hold."""
        return self._connection.blocks(self._route + "provenance.json")

    def as_completed(self, timeout: float | None = None) -> Iterator[Result]:
        """Yield each job as it succeeds or fails. It ends, or raises, as `wait` does."""
        deadline, after = deadline_in(timeout), 0
        # Results are read after the state, so none is missed at the end.
        for _ in self._polls(deadline, lambda: after):  # noqa: B023
            for result in self._results(after, partial(self._outlasting, deadline)):
                after = result.sequence
                yield result
        self._raise_if_rejected()

    def _raise_if_rejected(self) -> None:
        if self.state == "rejected":
            raise BatchyardError("rejected", f"Batch {self.id} was rejected: {self.reason}")

    @explaining_file_errors()
    def fetch(self, folder: PathLike, *, force: bool = False) -> fetching.Fetched:
        """Write each ended job's outputs and logs, and ``results.csv``, taking only what is new.

        A folder that holds another batch's results is refused, unless ``force`` is given.
        """
        counts, target = self.refresh().counts, Path(folder).expanduser()
        self._raise_if_rejected()
        fetching.claim(target, self._connection.url, self.id, force=force)
        fetched = fetching.fetch_results(
            self._connection,
            self._results(0, patiently),
            target,
            expected=counts["succeeded"] + counts["failed"],
        )
        route, path = self._route + "results.csv", target / RESULTS_TABLE
        patiently(lambda: fetching.fetch_summary(self._connection, route, path))
        return fetched

    def jobs(
        self,
        state: str | None = None,
        *,
        search: str | None = None,
        cause: str | None = None,
        sort: str | None = None,
    ) -> Iterator[Json]:
        """``search`` takes words and NAME=VALUE pairs, and ``cause`` one from `failures`."""
        query = {"state": state, "search": search, "cause": cause, "sort": sort}
        for number, page in enumerate(self._connection.pages(self._route + "jobs/", **query)):
            if page.get("sorted_within") and not number:
                progress.note("This batch is too big to sort at once, so it is sorted in parts.")
            yield from page["results"]

    def job(self, name: str | int) -> Json:
        """One job, with its ``command`` and ``attempts``."""
        return self._connection.json("GET", f"{self._route}jobs/{segment(name)}/", expect="name")

    def failures(self) -> list[Json]:
        """The failed and the held jobs, in groups by ``cause``."""
        return list(self._connection.items(self._route + "failures/"))

    def rounds(self) -> Iterator[Json]:
        """Of a batch that was submitted as ``open``, oldest first."""
        return self._connection.items(self._route + "rounds/")

    def timing(self, rounds: int | None = None) -> Json:
        """Where an open batch's time went, and the forecast for so many rounds in all."""
        route = self._route + "timing/"
        return self._connection.json("GET", route, expect="rounds", params={"rounds": rounds})

    def round_times(self) -> Iterator[Json]:
        """Each round's times, from the first."""
        return self._connection.items(self._route + "timing/rounds/")

    def expect(self, rounds: int | None) -> Json:
        """Say how many rounds there will be in all, which gives the batch an ``eta``."""
        route = self._route + "timing/"
        return self._connection.json("POST", route, expect="rounds", json={"rounds": rounds})

    def events(self) -> Iterator[Json]:
        """The batch's history, oldest first."""
        return self._connection.items(self._route + "events/")

    def logs(
        self,
        job: str | int,
        *,
        follow: bool = False,
        attempt: int | None = None,
        only: str | None = None,
        on_update: Callable[[Json], object] | None = None,
    ) -> Iterator[LogChunk]:
        """What a job has printed, on both streams or ``only`` on ``stdout`` or ``stderr``.

        With ``follow``, wait for it to start and go on until it ends, through any later attempts.
        """
        bear = partial(self._outlasting, math.inf) if follow else patiently

        def look() -> Json:
            found: Json = bear(partial(self.job, job))
            if on_update:
                on_update(found)
            return found

        def ask(attempt_id: int, **query: object) -> Json:
            route = f"{self._route}attempts/{segment(attempt_id)}/log/"
            return bear(partial(self._connection.json, "GET", route, expect="start", params=query))

        reader = LogReader(ask, [only] if only else LOG_NAMES)
        if follow:
            self._wait_until_prepared()
            yield from reader.follow(look, attempt)
        elif chosen := chosen_attempt(look(), attempt):
            yield from reader.news(chosen)

    def _wait_until_prepared(self) -> None:
        waits = pauses()
        while self.state == "preparing":
            time.sleep(next(waits))
            self._outlasting(math.inf, self.refresh)
        self._raise_if_rejected()

    def stream(self, file: Json) -> Iterator[bytes]:
        """The bytes of one of the ``files`` of an attempt or a result, block by block."""
        return self._connection.blocks(file["url"])

    def packages(self) -> list[Json]:
        return list(self._connection.items(self._route + "packages/"))

    def package_now(self, timeout: float = 60) -> bool:
        """Have new results packaged. Returns False if that is still under way after ``timeout``."""
        deadline = deadline_in(timeout)
        succeeded = self.refresh().counts["succeeded"]
        self._connection.request("POST", self._route + "packages/")
        for pause in pauses():
            if sum(package["jobs"] for package in self.packages()) >= succeeded:
                return True
            if time.monotonic() >= deadline:
                break
            time.sleep(pause)
        return False

    @explaining_file_errors()
    def download_package(self, package: Json, folder: PathLike) -> Path:
        """Save one of `packages` in ``folder``, carrying on from an interrupted download."""
        name = f"batch-{segment(self.id)}-package-{segment(package['number'])}.zip"
        path = Path(folder).expanduser() / name
        fetching.fetch_package(self._connection, package, path)
        return path

    def pause(self) -> Self:
        return self._act("pause")

    def resume(self) -> Self:
        return self._act("resume")

    def cancel(self) -> Self:
        return self._act("cancel")

    def close(self) -> Self:
        """Tell an open batch that no more rounds will come, or end a pipeline's sources.

        It finishes with its last job.
        """
        return self._act("close")

    def proceed(self) -> Self:
        """Let a step that is stalled go on with what the earlier batch has."""
        return self._act("proceed")

    def retry(
        self,
        cause: str | None = None,
        *,
        memory: str | int | None = None,
        cpus: int | None = None,
        disk: str | int | None = None,
        gpus: int | None = None,
        time_limit: str | int | None = None,
        resumable: str | list[str] | None = None,
    ) -> Self:
        """Run again the jobs that failed or are held, or those of one ``cause`` from `failures`.

        The other arguments hold for every job of the batch that starts from now on.
        """
        keys: Json = {"cause": cause, "memory": memory, "cpus": cpus, "disk": disk, "gpus": gpus}
        keys |= {"time_limit": time_limit, "resumable": resumable}
        return self._act("retry", {k: v for k, v in keys.items() if v is not None} or None)

    def again(self, **changes: Any) -> "Batch":
        """Submit a new batch like this one, with its files. ``changes`` are keys of `submit`."""
        submission = Submission(self._connection, None, changes | {"again": self.id})
        return Batch(self._connection, *submission.submit())

    def share(self, group: str, full: bool = False) -> Self:
        """Let a group's members see the batch and fetch its results, or in ``full`` control it."""
        return self._act("sharing", {"group": group, "full": full})

    def unshare(self, group: str) -> Self:
        route = self._route + "sharing/"
        self.data = self._connection.json("DELETE", route, expect="id", params={"group": group})
        return self

    def why(self, job: str | int | None = None) -> Json:
        """Why the batch, or one of its jobs, is waiting."""
        query = {} if job is None else {"job": job}
        return self._connection.json("GET", self._route + "why/", expect="ahead", params=query)

    def extend(self, by: str | float | timedelta) -> Self:
        """Move the deadline by ``"2d"``, a number of seconds or a timedelta."""
        return self._act("extend", {"by": by.total_seconds() if isinstance(by, timedelta) else by})

    def set_priority(self, priority: int) -> Self:
        """Set its place among your own batches: higher goes first."""
        return self._act("priority", {"priority": priority})

    def set_keep(self, keep: bool = True) -> Self:
        """Exempt the batch from expiry, or stop doing so."""
        return self._act("keep", {"keep": keep})

    def delete(self) -> None:
        """Remove the batch and its files from the server, in any state."""
        self._connection.request("DELETE", self._route)

    def _act(self, action: str, body: Json | None = None) -> Self:
        self.data = self._connection.json("POST", f"{self._route}{action}/", expect="id", json=body)
        return self

    def _polls(self, deadline: float, after: Callable[[], int] | None = None) -> Iterator[None]:
        """Yield after each refresh, the last time with the batch `done`.

        A pause ends early when the batch stops, or a job ends ``after`` that sequence.
        """
        mark, had_news = "", False
        for pause in pauses():
            done = self._outlasting(deadline, self.refresh).done
            yield
            if done:
                return
            following.require_going(self.data)
            left = deadline - time.monotonic()
            if left <= 0:
                raise following.timed_out(self.id)
            pause_end = time.monotonic() + min(pause, left)
            page = self._await_news(min(pause, left), mark, after() if after else _NEVER)
            has_news = bool(page.get("results") or (mark and page.get("mark", mark) != mark))
            if had_news or not has_news:  # A steady stream is read once a pause.
                time.sleep(max(pause_end - time.monotonic(), 0))
            mark, had_news = page.get("mark", mark), has_news

    def _await_news(self, seconds: float, mark: str, after: int) -> Json:
        """A server with no thread to spare answers at once, with nothing new."""
        if "open" in self.data:  # An older server, which cannot wait, lacks that field.
            with suppress(Unreachable):
                route = self._route + "results/"
                return self._connection.page(route, after=after, wait=seconds, mark=mark)
        return {}

    def _outlasting(self, deadline: float, call: Callable[[], T]) -> T:
        return following.outlasting(self.id, deadline, call)

    def _results(self, after: int, ask: Callable[[Callable[[], Json]], Json]) -> Iterator[Result]:
        while True:
            page = ask(partial(following.results_page, self._connection, self.id, after=after))
            yield from (Result(self._connection, item) for item in page["results"])
            if not (page.get("next") and page["results"]):
                return
            after = page["results"][-1]["sequence"]
