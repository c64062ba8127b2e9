"""Fills a site with 1,000,000 job rows, 1,000 batches and 10,000 online hosts.

Batch 1 holds half of the rows, and as many jobs again that have no row yet. It and a quarter of the
others belong to the first account. A fifth of the batches are active, and one job in fifty failed.
"""

import random
from datetime import timedelta

import django

django.setup()

from django.contrib.auth.models import Group  # noqa: E402
from django.db import connection, transaction  # noqa: E402
from django.utils import timezone  # noqa: E402

from scheduler.batches import jobs, submitting  # noqa: E402
from scheduler.batches.models import Sharing  # noqa: E402
from scheduler.database.sets import chunked  # noqa: E402
from scheduler.files.intake import Intake  # noqa: E402
from scheduler.models import Attempt, Host, Job, Lease, Submitter  # noqa: E402
from scheduler.policy.learning import JobRecord  # noqa: E402
from scheduler.reasons import because  # noqa: E402
from scheduler.regulation import passes  # noqa: E402
from tests.benchmarks.regulator_pass import new_host  # noqa: E402

chance = random.Random(1)
NOW = timezone.now()
RUNNING, WAITING = 20, 100


def add_batch(submitter, hosts, *, rows, total):
    is_open = total > rows
    keys = {"command": ["fit", "{index}", "{alpha}"], "array": f"1-{total // 10}"}
    keys |= {"grid": {"alpha": [f"0.{digit}" for digit in range(10)]}, "reach": "foreign"}
    with Intake(submitter) as intake:
        batch = submitting.submit(intake, keys | {"name": f"fits-{chance.randrange(10**6)}"})
    batch.jobs.all().delete()
    ended = rows - (RUNNING + WAITING) * is_open
    for indexes in chunked(range(rows), 5000):
        made = jobs.page(batch, start=indexes[0], size=len(indexes))
        attempts = [a for job in made if (a := run(batch, job, ended, chance.choice(hosts)))]
        Job.objects.bulk_create(made)
        Attempt.objects.bulk_create(attempts)
    batch.cursor, batch.packaged = rows, batch.sequence
    batch.created_at = batch.started_at = NOW - timedelta(days=2)
    batch.record = JobRecord().after(600, 700)
    if not is_open:
        batch.state, batch.finished_at = "finished", NOW - timedelta(days=1)
    batch.save()
    return batch


def run(batch, job, ended, host):
    """Give the job its state, and return its attempt if it has one."""
    attempt = Attempt(job=job, host=host, request_id="benchmark", created_at=NOW)
    if job.index >= ended + RUNNING:
        return None
    if job.index >= ended:
        job.state, attempt.deadline = "running", NOW + timedelta(days=1)
    else:
        job.sequence = batch.sequence = job.index + 1
        attempt.elapsed_seconds = chance.lognormvariate(6, 0.5)
        attempt.ended_at = NOW - timedelta(days=2 - job.index / ended)
        attempt.created_at = attempt.ended_at - timedelta(seconds=attempt.elapsed_seconds)
        attempt.exit_code = chance.choice([1, 2, 3]) if chance.random() < 0.02 else 0
        job.state, attempt.state = "succeeded", "accepted"
        if attempt.exit_code:
            job.state = attempt.state = "failed"
            job.reason = attempt.reason = because("exit_status", status=attempt.exit_code)
            job.cause = f"status-{attempt.exit_code}"
    setattr(batch, job.state, getattr(batch, job.state) + 1)
    return attempt


@transaction.atomic
def main():
    Lease.objects.create(key="regulate", holder="benchmark", expires_at=NOW + timedelta(days=1))
    first = Submitter.objects.earliest("pk")
    others = [Submitter.objects.create(username=f"s{n}", scripts=True) for n in range(99)]
    group = Group.objects.create(name="lab")
    group.user_set.add(first, *others[:20])
    hosts = [new_host(number, others) for number in range(10_000)]
    for host in hosts:
        host.last_seen = NOW + timedelta(days=1)  # They stay online without calling in.
    Host.objects.bulk_create(hosts, batch_size=500)
    add_batch(first, hosts, rows=500_500, total=1_000_000)
    for number in range(999):
        owner = first if number % 4 == 0 else chance.choice(others)
        batch = add_batch(owner, hosts, rows=500, total=5000 if number % 5 == 0 else 500)
        if owner in others[:20]:
            Sharing.objects.create(batch=batch, group=group)
    with connection.cursor() as cursor:
        cursor.execute(
            "UPDATE scheduler_job SET accepted_id = (SELECT id FROM scheduler_attempt"
            " WHERE job_id = scheduler_job.id) WHERE state = 'succeeded'"
        )
    Lease.objects.all().delete()
    passes.run(NOW)
    assert Job.objects.count() == 1_000_000


if __name__ == "__main__":
    main()
