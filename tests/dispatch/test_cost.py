"""Dispatch is set-based: what a request costs does not depend on how much there is."""

import re

from django.db import connection
from django.utils import timezone

from batchyard import wire
from scheduler.batches import control
from scheduler.dispatch import silence
from tests.batches.helpers import queries_of
from tests.factories import FakeHost, make_batch, make_submitter


def exchange(host, count):
    """The queries of a request that reports ``count`` attempts, and takes as many."""
    reports = [host.report(w, {"a": w.attempt.encode()}, stdout=b"1") for w in host.take(count)]
    queries = queries_of(lambda: host.sync(reports, ahead=count))
    assert len(host.held) == count
    return queries


def test_two_hundred_attempts_cost_the_queries_of_one(submitter):
    make_batch(submitter, array="1-1000", files=[("a", b"1")])

    assert len(exchange(FakeHost(), 1)) == len(exchange(FakeHost(), 200)) <= 25


def test_a_huge_queue_costs_the_queries_of_a_small_one(submitter):
    make_batch(submitter, array="1-50")
    small = exchange(FakeHost(), 10)
    for number in range(9):
        make_batch(make_submitter(f"lab-{number}"), array="1-1000000")
    FakeHost().take(10)  # Each batch has its first window.

    assert len(exchange(FakeHost(), 10)) == len(small)


def test_five_batches_cost_the_queries_of_one_however_their_attempts_end(submitter, host):
    """Or else a column that dispatch needs is missing from its queries."""

    def ends():
        good, bad, lost = (host.take(5) for _ in range(3))
        reports = [host.report(work, {"a": b"1"}) for work in good]
        reports += [host.report(work, exit_code=1, stderr=b"No.") for work in bad]
        reports += [host.report(work, outcome=wire.Outcome.INTERRUPTED) for work in lost]
        return queries_of(lambda: host.sync(reports, ahead=5))

    make_batch(submitter, array="1-1000")
    one = ends()
    for number in range(4):
        make_batch(make_submitter(f"lab-{number}"), array="1-1000")
    host.take(50)  # Each batch has its first window.

    assert len(ends()) == len(one)


def test_a_heartbeat_writes_only_the_hosts_lease(submitter, host):
    make_batch(submitter, array="1-100")
    host.take(100)

    writes = [sql for sql in queries_of(host.sync) if sql.startswith(("INSERT", "UPDATE"))]

    assert [sql.split()[1] for sql in writes] == ['"scheduler_host"']


def plan_of(sql):
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            tables = {alias: table for table, alias in re.findall(r'"(\w+)" (U\d)', sql)}
            steps = [row[-1].split() for row in cursor.execute(f"EXPLAIN QUERY PLAN {sql}")]
            return [" ".join(tables.get(word, word) for word in step) for step in steps]
        cursor.execute("SET LOCAL enable_seqscan = off")  # It is the cheapest on tiny tables.
        return [row[0] for row in cursor.execute(f"EXPLAIN {sql}")]


def test_dispatch_never_reads_all_the_jobs_attempts_or_outputs(submitter, host):
    batch = make_batch(submitter, array="1-10", files=[("a", b"1")])

    def work():
        good, bad, _running = host.take(3)
        big = {"a": b"x" * wire.INLINE_BYTES}
        host.sync([host.report(good, big), host.report(bad, big, exit_code=1)], ahead=1)
        host.row.revoke()
        silence.give_up_on_silent_hosts(timezone.now())
        control.cancel(batch, actor=submitter)

    reads = [sql for sql in queries_of(work) if sql.startswith(("SELECT", "(", "UPDATE", "DELETE"))]
    steps = [step for sql in reads for step in plan_of(sql)]

    # On ten rows, PostgreSQL takes whichever index of the table it likes.
    index = "job_by_state" if connection.vendor == "sqlite" else "on scheduler_job"
    assert any(index in step for step in steps)
    assert (
        list(filter(re.compile(r"(SCAN|Seq Scan on) scheduler_(job|attempt|output)").search, steps))
        == []
    )
