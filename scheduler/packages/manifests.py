"""A zip's manifest.csv: a row for each file, and one for each job that has none there."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from django.db.models import QuerySet

from batchyard.names import MANIFEST
from scheduler.batches import jobs
from scheduler.batches.models import Batch, Job
from scheduler.database.sets import chunked
from scheduler.dispatch.models import OutputKind
from scheduler.packages import results, spreadsheet
from scheduler.packages.models import PackageFile
from scheduler.packages.results import Placed

NAME = MANIFEST
_HEADER = ["job", "parameters", "state", "host", "run_seconds", "file", "size", "sha256"]


class Arrangement:
    """Which of a job's files a zip holds, and where."""

    def __init__(self, batch: Batch, *, logs: bool = False, moved: Mapping[int, str] = {}) -> None:
        # With no outputs declared, what the jobs print is the result.
        self._logs = logs or not batch.plan.recipe.outputs
        self._moved = moved

    def of(self, job: Job, files: list[Placed]) -> list[Placed]:
        wanted = (f for f in files if self._logs or f.output.kind == OutputKind.OUTPUT)
        paths = ((self._moved.get(f.output.pk, f"{job.name}/{f.path}"), f) for f in wanted)
        return [Placed(path, file.output) for path, file in paths if path]


def chunks(
    batch: Batch, span: QuerySet[Job], arrangement: Arrangement, added: Iterable[PackageFile] = ()
) -> Iterator[bytes]:
    rows = chain(
        [_HEADER],
        _job_rows(batch, span, arrangement),
        (["", "", "", "", "", file.name, file.size, file.sha256] for file in added),
    )
    return map(spreadsheet.lines, chunked(rows))


def _job_rows(batch: Batch, span: QuerySet[Job], arrangement: Arrangement) -> Iterator[list[Any]]:
    for job, files in results.with_files(jobs.with_attempts(span)):
        params = json.dumps(batch.plan.recipe.params_of(job.params), ensure_ascii=False)
        attempt = job.last_attempt
        ran = (attempt.host.name, attempt.elapsed_seconds) if attempt else ("", "")
        listed = [[f.path, f.output.size, f.output.sha256] for f in arrangement.of(job, files)]
        for file in listed or [["", "", ""]]:
            yield [job.name, params, job.state, *ran, *file]
