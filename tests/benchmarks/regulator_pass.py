"""Fills an empty site, and prints the seconds of each of some passes of the regulator.

There are 1,000 active batches of 100 submitters, and 10,000 unlike hosts with 20,000 live attempts.
"""

import random
import time
from datetime import timedelta

import django

django.setup()

from django.db import transaction  # noqa: E402
from django.utils import timezone  # noqa: E402

from scheduler.batches import submitting  # noqa: E402
from scheduler.files.intake import Intake  # noqa: E402
from scheduler.models import Attempt, Host, Job, Lease, Schedule, Submitter  # noqa: E402
from scheduler.policy.learning import HostRecord, JobRecord  # noqa: E402
from scheduler.regulation import passes  # noqa: E402

chance = random.Random(1)
RUNNING = 20


def new_host(number, submitters):
    picky = chance.random() < 0.05
    return Host(
        digest=str(number),
        name=f"host-{number}",
        pool=chance.choice(["home", "campus", "foreign"]),
        owner=chance.choice(submitters),
        platform="x86_64-pc-linux-gnu",
        cpus=chance.choice([2, 4, 8, 16, 64]),
        memory_bytes=chance.randrange(4 * 10**9, 128 * 10**9),
        allow_scripts=chance.random() < 0.8,
        only_submitters=[chance.choice(submitters).pk] if picky else [],
    )


def add_batch(submitter, hosts, now):
    total = RUNNING + chance.choice([0, 100, 10_000])  # A third are in their tail.
    needs = {"cpus": chance.choice([1, 1, 2, 4]), "memory": chance.choice(["1GB", "2GB", "8GB"])}
    with Intake(submitter) as intake:
        keys = {"command": ["true"], "array": f"1-{total}", "reach": "foreign"} | needs
        batch = submitting.submit(intake, keys)
    batch.cursor = batch.running = RUNNING
    batch.record = JobRecord().after(3600, 4000)
    batch.save()
    jobs = (Job(batch=batch, index=n, name=str(n + 1), state="running") for n in range(RUNNING))
    Attempt.objects.bulk_create(
        Attempt(
            job=job,
            host=chance.choice(hosts),
            request_id="benchmark",
            created_at=now - timedelta(seconds=chance.expovariate(1 / 4000)),
            deadline=now + timedelta(days=1),
        )
        for job in Job.objects.bulk_create(jobs)
    )


def main():
    now = timezone.now()
    Lease.objects.create(key="regulate", holder="benchmark", expires_at=now + timedelta(days=1))
    with transaction.atomic():
        submitters = [Submitter.objects.create(username=f"s{n}", scripts=True) for n in range(100)]
        hosts = [new_host(number, submitters) for number in range(10_000)]
        for host in hosts:
            host.record = HostRecord(speed=chance.lognormvariate(0, 0.8))
        Host.objects.bulk_create(hosts, batch_size=500)
        for _ in range(1000):
            add_batch(chance.choice(submitters), hosts, now)
    for _ in range(5):
        Host.objects.update(last_seen=timezone.now())
        start = time.perf_counter()
        passes.run(timezone.now())
        print(time.perf_counter() - start)
    assert Schedule.objects.exclude(likely=None).count() == 1000


if __name__ == "__main__":
    main()
