import io
import tarfile
import zipfile

import pytest
from django.conf import settings
from django.db import connection
from django.test.utils import CaptureQueriesContext

from scheduler.batches import jobs, submitting
from scheduler.batches.models import Batch, BatchFile, Job, Plan, RecipePage
from scheduler.errors import Refusal
from scheduler.files.intake import Intake
from scheduler.files.models import InputFile, Upload
from scheduler.submitters import quota
from tests.factories import make_batch, sent


def preview(submitter, **keys):
    keys = keys if "app" in keys else {"command": ["true"]} | keys
    with Intake(submitter) as intake:
        return submitting.preview(intake, sent(intake, keys))


def _footprint(submitter):
    rows = [m.objects.count() for m in (Batch, Plan, RecipePage, Job, BatchFile, InputFile, Upload)]
    return rows, used(submitter), sorted(settings.INCOMING_DIR.iterdir())


def refused(submitter, **keys):
    """The refusal of a submission, which the preview gives too, and which leaves nothing behind."""
    before = _footprint(submitter)
    with pytest.raises(Refusal) as previewed:
        preview(submitter, **keys)
    with pytest.raises(Refusal) as submitted:
        make_batch(submitter, **keys)
    assert str(previewed.value) == str(submitted.value)
    assert _footprint(submitter) == before
    return submitted.value


def used(submitter):
    return quota.current(submitter.pk).used_bytes


def set_quota(submitter, size):
    submitter.quota_bytes = size
    submitter.save()


def all_jobs(batch):
    batch.refresh_from_db()
    return [job for chunk in jobs.every(batch) for job in chunk]


def commands(batch):
    """Each job's arguments by its name."""
    return {job.name: jobs.command_of(job)[1:] for job in all_jobs(batch)}


def counts(batch):
    """The job states that have any jobs."""
    batch.refresh_from_db()
    return {state: count for state, count in batch.counts.items() if count and state != "total"}


def file_names(assignment):
    return sorted(file.name for file in assignment.files)


def queries_of(action):
    with CaptureQueriesContext(connection) as queries:
        action()
    return [query["sql"] for query in queries]


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tar_of(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()
