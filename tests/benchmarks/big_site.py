"""Fills a site with 1,000,000 job rows, 1,000 batches and 10,000 online hosts.

Batch 1 holds half of the rows, and as many jobs again that have no row yet. It and a quarter of the
others belong to the first account. A fifth of the batches are active, and one job in fifty failed.
"""

import itertools
import random
from datetime import timedelta

import django

django.setup()

from django.contrib.auth.models import Group  # noqa: E402
from django.db import connections, transaction  # noqa: E402
from django.utils import timezone  # noqa: E402

from scheduler.batches import submitting  # noqa: E402
from scheduler.batches.models import Sharing  # noqa: E402
from scheduler.database.sets import chunked  # noqa: E402
from scheduler.files.intake import Intake  # noqa: E402
from scheduler.models import Attempt, Host, Job, Lease, Submitter  # noqa: E402
from scheduler.policy.learning import JobRecord  # noqa: E402
from scheduler.reasons import because  # noqa: E402
from scheduler.regulation import passes  # noqa: E402
from tests.benchmarks.regulator_pass import new_host  # noqa: E402

chance = random.Random(1)
ids = itertools.count(1)
NOW = timezone.now()
RUNNING, WAITING = 20, 100


def add_batch(submitter, hosts, *, rows, total):
    is_open = total > rows
    keys = {"command": ["fit", "{index}", "{alpha}"], "array": f"1-{total // 10}"}
    keys |= {"grid": {"alpha": [f"0.{digit}" for digit in range(10)]}, "reach": "foreign"}
    with Intake(submitter) as intake:
        batch = submitting.submit(intake, keys | {"name": f"fits-{chance.randrange(10**6)}"})
    ended, recipe = rows - (RUNNING + WAITING) * is_open, batch.plan.recipe
    for indexes in chunked(range(rows), 5000):
        lives = [life(batch, recipe, index, ended, chance.choice(hosts)) for index in indexes]
        insert(Job, [job for job, _ in lives])
        insert(Attempt, [attempt for _, attempt in lives if attempt])
    batch.cursor, batch.packaged = rows, batch.sequence
    batch.created_at = batch.started_at = NOW - timedelta(days=2)
    batch.record = JobRecord().after(600, 700)
    if not is_open:
        batch.state, batch.finished_at = "finished", NOW - timedelta(days=1)
    batch.save()
    span = {"after": 0, "through": batch.sequence, "jobs": batch.succeeded}
    batch.packages.create(number=1, size=0, announced=True, **span)  # It has no manifest.
    return batch


def life(batch, recipe, index, ended, host):
    """The fields of a job, and of its attempt if it has one. Both get the same id."""
    entry = recipe.at_point(recipe.counted_entry(index // 10), index % 10)
    job = {"id": next(ids), "batch": batch.pk, "index": index}
    job |= {"name": entry.name, "params": entry.params}
    attempt = {"id": job["id"], "job": job["id"], "host": host.pk, "created_at": NOW}
    if index >= ended + RUNNING:
        return job, None
    if index >= ended:
        job["state"], attempt["deadline"] = "running", NOW + timedelta(days=1)
    else:
        job["sequence"] = batch.sequence = index + 1
        seconds, end = chance.lognormvariate(6, 0.5), NOW - timedelta(days=2 - index / ended)
        code = chance.choice([1, 2, 3]) if chance.random() < 0.02 else 0
        attempt |= {"elapsed_seconds": seconds, "ended_at": end, "exit_code": code}
        attempt |= {"created_at": end - timedelta(seconds=seconds), "state": "accepted"}
        if code:
            failure = {"state": "failed", "reason": because("exit_status", status=code)}
            job, attempt = job | failure | {"cause": f"status-{code}"}, attempt | failure
        else:
            job |= {"state": "succeeded", "accepted": job["id"]}
    setattr(batch, job["state"], getattr(batch, job["state"]) + 1)
    return job, attempt


def insert(model, rows):
    """Several times as fast as ``bulk_create``, since no model is made."""
    fields, db = model._meta.concrete_fields, connections["default"]
    defaults = [field.get_db_prep_save(field.get_default(), db) for field in fields]
    values = [
        [
            field.get_db_prep_save(row[field.name], db) if field.name in row else default
            for field, default in zip(fields, defaults, strict=True)
        ]
        for row in rows
    ]
    columns, slots = ", ".join(f'"{f.column}"' for f in fields), ", ".join(["%s"] * len(fields))
    with db.cursor() as cursor:
        statement = f"INSERT INTO {model._meta.db_table} ({columns}) VALUES ({slots})"
        cursor.executemany(statement, values)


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
    Lease.objects.all().delete()
    passes.run(NOW)
    assert Job.objects.count() == 1_000_000


if __name__ == "__main__":
    main()
