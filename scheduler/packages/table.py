"""results.csv: a row for each job, with the top-level values of its small JSON outputs."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby

from batchyard.wire import INLINE_BYTES
from scheduler.apps.params import Value
from scheduler.batches import jobs
from scheduler.batches.models import Batch, Job
from scheduler.database.sets import walk
from scheduler.dispatch.models import Output
from scheduler.packages import results, spreadsheet
from scheduler.reasons import in_words

MAX_VALUE_COLUMNS = 500
_STATUS = ["state", "exit_code", "host", "sent_at", "ended_at", "run_seconds", "reason"]

Values = dict[str, Value | None]


def chunks(batch: Batch) -> Iterator[bytes]:
    recipe = batch.plan.recipe
    varied = [*(["index"] if recipe.array else []), *recipe.columns, *dict(recipe.grid)]
    params = list(dict.fromkeys([*varied, *recipe.params]))
    keys = _value_keys(batch)
    yield spreadsheet.lines([_header(params, keys)])

    for chunk in jobs.every(batch):
        values = _values_of(job.accepted_id for job in chunk)
        yield spreadsheet.lines(
            [
                job.name,
                *map(recipe.params_of(job.params).get, params),
                *_status(job),
                *map(values.get(job.accepted_id or 0, {}).get, keys),
            ]
            for job in chunk
        )
    results.require_undeleted(batch)


def _header(params: list[str], keys: list[str]) -> list[str]:
    """A name that is in another's way gets a prefix, so that no two columns share one."""
    taken = {"job", *_STATUS}

    def free(name: str, prefix: str) -> str:
        while name in taken:
            name = prefix + name
        taken.add(name)
        return name

    return [
        "job",
        *[free(name, "params.") for name in params],
        *_STATUS,
        *[free(key, "output.") for key in keys],
    ]


def _status(job: Job) -> list[Value | None]:
    if not (attempt := job.last_attempt):
        return [job.state, *[None] * 5, in_words(job.reason)]
    moments = (attempt.created_at, attempt.ended_at)
    times = [moment.isoformat(timespec="seconds") if moment else None for moment in moments]
    seconds = attempt.elapsed_seconds
    return [job.state, attempt.exit_code, attempt.host.name, *times, seconds, in_words(job.reason)]


def _value_keys(batch: Batch) -> list[str]:
    """A first pass, since the header must name the values of every job."""
    keys: dict[str, None] = {}
    succeeded = batch.jobs.exclude(accepted=None).only("batch", "index", "accepted")
    for chunk in walk(succeeded, "index"):
        values = _values_of(job.accepted_id for job in chunk)
        for job in chunk:
            keys |= dict.fromkeys(values.get(job.accepted_id or 0, {}))
        if len(keys) > MAX_VALUE_COLUMNS:
            break
    return list(keys)[:MAX_VALUE_COLUMNS]


def _values_of(attempt_ids: Iterable[int | None]) -> dict[int, Values]:
    # Asked for those with no blob, SQLite would go through every small file of the site.
    small = Output.objects.filter(name__iendswith=".json", size__lt=INLINE_BYTES)
    outputs = small.filter(attempt__in=list(filter(None, attempt_ids)))
    rows = outputs.order_by("attempt", "name").values_list("attempt", "name", "data").iterator()
    return {pk: _merged(files) for pk, files in groupby(rows, lambda row: row[0])}


def _merged(files: Iterable[tuple[int, str, bytes | memoryview | None]]) -> Values:
    """A key that an earlier file of the job has used gets its own file's name in front."""
    merged: Values = {}
    for _, name, data in files:
        for key, value in _top_level(bytes(data or b"")).items():
            if len(merged) < MAX_VALUE_COLUMNS:
                merged[f"{name.rpartition('.')[0]}.{key}" if key in merged else key] = value
    return merged


def _top_level(data: bytes) -> Values:
    try:
        # Numbers stay as they were written.
        document = json.loads(data, parse_float=str, parse_int=str, parse_constant=str)
    except (ValueError, RecursionError):
        return {}
    items = document.items() if isinstance(document, dict) else []
    return {key: value for key, value in items if not isinstance(value, dict | list)}
