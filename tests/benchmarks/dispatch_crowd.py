"""Fills an empty site with a crowd of hosts, and prints what each adds to work that reads them all.

A line is the work, and its microseconds for each host or attempt. docs/sizing.md rests on them.
"""

import time
from datetime import timedelta

import django

django.setup()

from django.db import transaction  # noqa: E402
from django.utils import timezone  # noqa: E402

from scheduler.batches import jobs, lifecycle, submitting  # noqa: E402
from scheduler.database.instances import new  # noqa: E402
from scheduler.database.writing import insert_all  # noqa: E402
from scheduler.files.intake import Intake  # noqa: E402
from scheduler.hosts import enrolling  # noqa: E402
from scheduler.models import Attempt, EnrolmentToken, Host, Lease, Submitter  # noqa: E402
from scheduler.regulation import passes  # noqa: E402
from scheduler.site import sweeps  # noqa: E402
from tests.benchmarks.dispatch_hosts import MACHINE  # noqa: E402

CROWD = 50_000


def seconds(work):
    """The least of three."""

    def once():
        start = time.perf_counter()
        work(timezone.now())
        return time.perf_counter() - start

    return min(once() for _ in range(3))


@transaction.atomic
def add_hosts(later):
    machine = {"platform": MACHINE.platform, "cpus": 8, "memory_bytes": 16 * 10**9}
    machine |= {"pool": "home", "allow_scripts": True, "due_at": later}
    hosts = [new(Host, digest=str(n), name=f"host-{n}", **machine) for n in range(CROWD)]
    insert_all(hosts)
    return hosts


def add_attempts(batch, hosts, later):
    with lifecycle.changing(batch):
        while batch.cursor < CROWD:
            jobs.add_window(batch)
        lifecycle.move_all_jobs(batch, lifecycle.JobMove.START, batch.jobs.all())
        pairs = zip(batch.jobs.values_list("pk", flat=True), hosts, strict=True)
        terms = {"request_id": "crowd", "created_at": timezone.now(), "deadline": later}
        insert_all([new(Attempt, job_id=job, host=host, **terms) for job, host in pairs])


def main():
    later = timezone.now() + timedelta(days=1)
    Lease.objects.create(key="regulate", holder="benchmark", expires_at=later)
    token, _ = EnrolmentToken.issue(pool="home")
    with Intake(Submitter.objects.create(username="s", scripts=True)) as intake:
        batch = submitting.submit(intake, {"command": ["true"], "array": f"1-{10 * CROWD}"})
    periodic = {"a pass of the regulator": passes.run, "a sweep": sweeps.sweep}
    every = periodic | {"enrolling one more": lambda now: enrolling.enrol(token, MACHINE)}

    empty = {what: seconds(work) for what, work in every.items()}
    hosts = add_hosts(later)
    idle = {what: seconds(work) for what, work in every.items()}
    add_attempts(batch, hosts, later)
    busy = {what: seconds(work) for what, work in periodic.items()}

    for each, before, after in (("host", empty, idle), ("running attempt", idle, busy)):
        for what in after:
            print(f"{what}, for each {each}:", 1e6 * (after[what] - before[what]) / CROWD)


if __name__ == "__main__":
    main()
