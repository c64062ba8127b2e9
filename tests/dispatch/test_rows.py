"""The quick ways to read and write rows give what the ORM gives."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from django.db import IntegrityError, transaction
from django.forms import model_to_dict
from django.utils.safestring import SafeString

from scheduler.batches.models import Batch, Job
from scheduler.database.instances import new
from scheduler.database.prepared import Among, prepared
from scheduler.database.writing import insert_all, save_all
from scheduler.dispatch.models import Attempt, Output
from scheduler.files.staging import Checksums
from tests.factories import make_batch

AWKWARD = 'it\'s 100%s \\x00 "é" 😀 ? $1'
MOMENT = datetime(2030, 3, 31, 2, 30, 0, 7, tzinfo=ZoneInfo("Asia/Kolkata"))


def columns(row):
    return {field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields}


@prepared
def attempts_among(ids):
    attempts = Attempt.objects.filter(Among("pk", ids)).exclude(request_id=AWKWARD)
    return attempts.select_related("job__batch__schedule", "host").order_by("pk")


@pytest.mark.parametrize("count", [1, 3])
def test_rows_come_back_as_they_were_written(submitter, host, count):
    make_batch(submitter, array="1-3")
    host.take(count)
    attempts = list(Attempt.objects.order_by("pk"))
    changes = {
        "reason": {"é": [AWKWARD, 2**70, 0.1, None, SafeString("a")]},
        "error_line": AWKWARD,
        "is_copy": True,
    }
    changes |= {"deadline": None, "ended_at": MOMENT, "peak_memory_bytes": 2**62, "progress": 1 / 3}
    for attempt in attempts:
        vars(attempt).update(changes)

    save_all(attempts, changes)

    quick = attempts_among([attempt.pk for attempt in attempts])
    stored = Attempt.objects.filter(ended_at=MOMENT).order_by("pk")
    assert list(map(columns, quick)) == list(map(columns, stored)) == list(map(columns, attempts))
    assert columns(quick[0].job.batch) == columns(Batch.objects.get())
    assert quick[0].job.batch is quick[-1].job.batch
    assert (quick[0].job.batch.current_schedule, attempts_among([])) == (None, [])


@pytest.mark.breaks_invariants
def test_new_rows_get_their_own_ids_however_many(submitter, host):
    make_batch(submitter)
    host.take()
    attempt = Attempt.objects.get()
    contents = [b"", bytes(range(256)), *(b"%d" % number for number in range(600))]
    outputs = [
        new(Output, attempt=attempt, data=data, **Checksums([data]).fields()) for data in contents
    ]

    insert_all(outputs)

    stored = {pk: bytes(data) for pk, data in Output.objects.values_list("pk", "data")}
    assert stored == {output.pk: output.data for output in outputs}


def test_a_new_instance_has_defaults_of_its_own_and_meets_the_constraints(submitter):
    batch = make_batch(submitter)
    twins = [new(Job, batch=batch, index=0) for _ in range(2)]

    assert model_to_dict(twins[0]) == model_to_dict(Job(batch=batch, index=0))
    assert twins[0].params is not twins[1].params
    with pytest.raises(IntegrityError), transaction.atomic():
        insert_all(twins)
