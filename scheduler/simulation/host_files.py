"""A table of hosts' speeds."""

from pathlib import Path

from django.utils.translation import gettext as _

from scheduler.errors import FaultList, Refusal, located
from scheduler.formats.numbers import plain_number
from scheduler.formats.tables import Row, read_table

COLUMN = "gflops"
SLOWEST, FASTEST = 1e-6, 1e9


def read_speeds(path: Path) -> list[float]:
    with path.open("rb") as file, FaultList() as faults:
        table = read_table(file, name=path.name, faults=faults, wanted=[COLUMN])
        if COLUMN not in table.columns:
            text = _("The table needs a column “%(column)s”, with each host's speed.")
            raise Refusal("bad_hosts", text, column=COLUMN)
        speeds = [_speed(row) for row in table.rows]
    if not speeds:
        raise Refusal("bad_hosts", _("The table has no hosts."))
    return speeds


def _speed(row: Row) -> float:
    try:
        typed = row.values.get(COLUMN, "")
        if not SLOWEST <= (speed := float(plain_number(typed))) <= FASTEST:
            raise Refusal("bad_hosts", _("“%(value)s” is no host's speed."), value=typed[:80])
    except Refusal as refusal:
        raise located(refusal, _("Line %(line)d") % {"line": row.line}) from None
    return speed
