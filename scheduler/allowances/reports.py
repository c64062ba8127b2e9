"""What submitters and groups used in a period."""

from dataclasses import dataclass
from datetime import date, datetime, time

from django.contrib.auth.models import Group
from django.db.models import Max, Sum
from django.utils import timezone

from scheduler.allowances.models import Usage
from scheduler.packages import spreadsheet
from scheduler.submitters.models import Submitter


@dataclass
class Line:
    name: str
    jobs_succeeded: int = 0
    attempts_failed: int = 0
    cpu_hours: float = 0
    peak_disk_bytes: int = 0
    disk_bytes_now: int = 0
    quota_bytes: int = 0

    def add(self, other: "Line") -> None:
        for column in FIGURES:
            setattr(self, column, getattr(self, column) + getattr(other, column))


FIGURES = [column for column in Line.__annotations__ if column != "name"]


def by_submitter(first: date, last: date) -> list[Line]:
    """Both days count, by the site's clock. The heaviest user comes first."""
    return _ranked(list(_lines(first, last).values()))


def by_group(first: date, last: date) -> list[Line]:
    """The sums over today's members, so someone in two groups counts in both."""
    members = _lines(first, last)
    groups = {pk: Line(name) for pk, name in Group.objects.values_list("pk", "name")}
    for group, member in Submitter.groups.through.objects.values_list("group", "submitter"):
        if group in groups and member in members:
            groups[group].add(members[member])
    return _ranked(list(groups.values()))


def as_csv(lines: list[Line], heading: str) -> bytes:
    """With a byte-order mark, without which Excel garbles names."""
    rows = ([line.name, *(round(getattr(line, c), 4) for c in FIGURES)] for line in lines)
    return "\ufeff".encode() + spreadsheet.lines([[heading, *FIGURES], *rows])


def _lines(first: date, last: date) -> dict[int, Line]:
    zone = timezone.get_default_timezone()
    period = datetime.combine(first, time.min, zone), datetime.combine(last, time.max, zone)
    sums = Sum("succeeded"), Sum("failed"), Sum("cpu_seconds"), Max("peak_bytes")
    rows = Usage.objects.filter(hour__range=period).values_list("submitter").annotate(*sums)
    used = {pk: figures for pk, *figures in rows}
    lines = {}
    for pk, name, approved, held, quota in Submitter.objects.values_list(
        "pk", "username", "approved", "ledger__stored_bytes", "quota_bytes"
    ):
        if approved or pk in used:
            succeeded, failed, seconds, peak = used.get(pk, (0, 0, 0, 0))
            if period[0] <= timezone.now() <= period[1]:
                peak = max(peak, held)  # The disk is looked at only once a minute.
            lines[pk] = Line(name, succeeded, failed, seconds / 3600, peak, held, quota)
    return lines


def _ranked(lines: list[Line]) -> list[Line]:
    return sorted(lines, key=lambda line: (-line.cpu_hours, line.name))
