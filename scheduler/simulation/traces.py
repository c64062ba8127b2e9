"""Logs in the Standard Workload Format, read as batches."""

import gzip
import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from django.utils.translation import gettext as _

from scheduler.errors import Refusal, located
from scheduler.formats.text import read_lines
from scheduler.policy.rules import DAY
from scheduler.simulation.scenario import Submission

GAP, SPAN = 300, 3600
"""A user's jobs are one batch while each follows within GAP, and the first within SPAN."""
FIELDS = 18
MAX_JOBS, MAX_SECONDS = 5_000_000, 3650 * DAY


class _Entry(NamedTuple):
    at: float
    user: int
    seconds: float
    processors: int
    requested: float


def read_trace(path: Path) -> list[Submission]:
    """The batches in order of time, the first at 0."""
    try:
        entries = sorted(_entries(path), key=lambda entry: entry.at)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Refusal("bad_trace", _("The gzip file is damaged or cut short.")) from error
    if not entries:
        raise Refusal("bad_trace", _("The trace has no job with a submit time and a run time."))
    too_long = max(entries[-1].at - entries[0].at, *(e.seconds for e in entries)) > MAX_SECONDS
    if too_long or sum(entry.processors for entry in entries) > MAX_JOBS:
        text = _("The trace has over %(limit)d one-core jobs or ten years. Use a part of it.")
        raise Refusal("bad_trace", text, limit=MAX_JOBS)
    return [_batch(group, entries[0].at) for group in _groups(entries)]


def _entries(path: Path) -> Iterator[_Entry]:
    with path.open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        # The numbers are ASCII, and this reads whatever bytes a comment holds.
        for number, line in enumerate(read_lines(file, "iso-8859-2"), 1):  # type: ignore[arg-type]
            if fields := line.partition(";")[0].split():
                try:
                    entry = _entry(fields)
                except Refusal as refusal:
                    raise located(refusal, _("Line %(line)d") % {"line": number}) from None
                if entry.at >= 0 and entry.seconds >= 0:  # -1 is unknown.
                    yield entry


def _entry(fields: list[str]) -> _Entry:
    if len(fields) != FIELDS:
        text = _("A job has %(wanted)d numbers between blanks, and this line has %(found)d.")
        raise Refusal("bad_trace", text, wanted=FIELDS, found=len(fields))
    at, seconds, processors, requested, user = (_number(fields[n - 1]) for n in (2, 4, 5, 9, 12))
    return _Entry(at, int(user), seconds, max(int(processors), 1), requested)


def _number(text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise Refusal("bad_trace", _("“%(value)s” is not a number."), value=text[:80])


def _groups(entries: list[_Entry]) -> list[list[_Entry]]:
    groups: list[list[_Entry]] = []
    latest: dict[int, list[_Entry]] = {}
    for entry in entries:
        group = latest.get(entry.user)
        if not group or entry.at - group[-1].at > GAP or entry.at - group[0].at > SPAN:
            groups.append(group := [])
            latest[entry.user] = group
        group.append(entry)
    return groups


def _batch(group: list[_Entry], start: float) -> Submission:
    # Logs count whole seconds, so a run time of 0 is a short job.
    costs = [entry.seconds or 1 for entry in group for _core in range(entry.processors)]
    requested = max(entry.requested for entry in group)
    return Submission(group[0].user, group[0].at - start, costs, max(requested, 0) or None)
