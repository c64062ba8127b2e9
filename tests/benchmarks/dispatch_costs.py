"""What a running site has used: CPU time, which a busy machine hardly changes, and disk."""

import sys
from contextlib import suppress

import psutil
import psycopg

ROW_BYTES = """
from django.db import connection
from scheduler.models import Attempt, Host, Job, Output
SIZE = {
    "postgresql": "SELECT pg_total_relation_size(%s)",
    "sqlite": "SELECT sum(pgsize) FROM dbstat JOIN sqlite_master USING (name) WHERE tbl_name = %s",
}
with connection.cursor() as cursor:
    for model in (Attempt, Host, Job, Output):
        cursor.execute(SIZE[connection.vendor], [model._meta.db_table])
        print(model.__name__, rows := model.objects.count(), cursor.fetchone()[0] / (rows or 1))
"""


def row_bytes(site):
    """By model, with its indexes and the room that its table has yet to use again."""
    printed = site.run([sys.executable, "-m", "django", "shell", "-v0", "-c", ROW_BYTES]).stdout
    return {name: float(size) for name, _, size in map(str.split, printed.splitlines())}


def cpu_seconds(pid, *, jobs=True):
    """Of a process and its descendants. Without ``jobs``, those that have ended are left out."""
    parent, total = psutil.Process(pid), 0
    for process in [parent, *parent.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[: 4 if jobs else 2])
    return total


class ServerCpu:
    """Of the web processes, workers and beat, and of PostgreSQL, which must be on this machine."""

    def __init__(self, site):
        self._pids = [site.server.pid]
        if url := site.env.get("DATABASE_URL"):
            with psycopg.connect(url) as connection:
                self._pids.append(psutil.Process(connection.info.backend_pid).ppid())

    def seconds(self):
        return sum(map(cpu_seconds, self._pids))
