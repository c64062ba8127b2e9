import io

import pytest

from scheduler.errors import FaultList, Refusal
from scheduler.formats.tables import read_table


def read_rows(content, *wanted, name="runs.csv", encoding=""):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    with FaultList() as faults:
        table = read_table(file, name=name, faults=faults, wanted=wanted, encoding=encoding)
        rows = list(table.rows)
    assert all(list(row.values) == table.columns for row in rows)
    return rows


def read(content, *wanted, **options):
    return [row.values for row in read_rows(content, *wanted, **options)]


def faults_in(content, *wanted, **options):
    """The code and line of each fault."""
    with pytest.raises(Refusal) as caught:
        read(content, *wanted, **options)
    return [(fault.code, fault.values.get("line")) for fault in caught.value.faults]
