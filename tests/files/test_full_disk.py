import errno
import io
import shutil
import sqlite3
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
from django.db import OperationalError, connection
from django.utils import timezone
from rest_framework.test import APIClient

from scheduler.batches import retention
from scheduler.batches.models import Batch
from scheduler.errors import DiskFull
from scheduler.files import storage, uploads
from scheduler.files.models import InputFile
from scheduler.site import sweeps
from tests.api.calls import (
    BIG,
    begin_upload,
    download,
    incoming,
    noise,
    offset_of,
    patch,
    post_form,
    refusal,
    sha256,
    unzipped,
    url_of,
    used,
)
from tests.factories import make_batch, output_file

FULL = (507, "disk_full")


def no_space(*args):
    raise OSError(errno.ENOSPC, "No space left on device")


class FullFile(io.FileIO):
    write = no_space


def nearly_full(patches):
    patches.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))


def writes_fail(patches):
    opening = Path.open

    def open_on_a_full_disk(path, mode="r", *args, **kwargs):
        if mode in ("wb", "r+b"):
            return io.BufferedWriter(FullFile(path, mode))
        return opening(path, mode, *args, **kwargs)

    patches.setattr(Path, "open", open_on_a_full_disk)


def storing_fails(patches):
    patches.setattr(storage, "_flush", no_space)


def database_is_full(execute, sql, *args):
    if sql.startswith(("INSERT", "UPDATE")):
        cause = sqlite3.OperationalError("database or disk is full")
        cause.sqlite_errorname = "SQLITE_FULL"
        raise OperationalError from cause
    return execute(sql, *args)


@pytest.fixture(params=[nearly_full, writes_fail, storing_fails])
def fill_disk(request):
    return request.param


@pytest.fixture
def data(request):
    """Bytes that no other test has left in the store."""
    return noise(BIG, request.node.name)


def test_a_submission_is_refused_whole_and_can_be_sent_again(
    api, submitter, monkeypatch, fill_disk, data
):
    before, parts = incoming(), ["command=true", ("files", "a", b"small"), ("files", "b", data)]

    with monkeypatch.context() as patches:
        fill_disk(patches)
        assert refusal(post_form(api, *parts)) == FULL

    assert (used(submitter), Batch.objects.count(), incoming()) == (0, 0, before)
    assert post_form(api, *parts).status_code == 201


def test_an_upload_goes_on_when_there_is_room(api, monkeypatch, fill_disk, data):
    url = begin_upload(api, BIG, sha256=sha256(data))["Location"]
    patch(api, url, 0, data[:100])

    with monkeypatch.context() as patches:
        fill_disk(patches)
        assert refusal(patch(api, url, 100, data[100:])) == FULL
    if (offset := offset_of(api, url)) < BIG:
        patch(api, url, offset, data[offset:])

    assert b"".join(InputFile.objects.get().chunks()) == data


def test_an_upload_that_the_disk_cannot_hold_is_refused_before_it_is_sent(api, monkeypatch):
    nearly_full(monkeypatch)

    assert refusal(begin_upload(api, BIG)) == FULL


def test_a_host_can_send_its_output_again(submitter, host, monkeypatch, fill_disk, data):
    batch = make_batch(submitter, outputs=["o"])
    [job] = host.take()
    agent = APIClient(headers={"Authorization": f"Bearer {host.credential}"})
    url = f"/dispatch/v1/attempts/{job.attempt}/outputs/{sha256(data)}?kind=output&name=o"
    report = host.report(job)
    report.files = [output_file("o", data)]
    report.files[0].data = None

    with monkeypatch.context() as patches:
        fill_disk(patches)
        assert refusal(agent.generic("PUT", url, data)) == FULL
    assert agent.generic("PUT", url, data).status_code == 204
    host.sync([report])

    batch.refresh_from_db()
    assert (batch.succeeded, used(submitter)) == (1, BIG)


@pytest.mark.django_db(transaction=True)
def test_a_full_database_refuses_writes_and_still_gives_out_results(api, submitter, host):
    batch = make_batch(submitter, outputs=["o"])
    host.run_all(lambda job: {"outputs": {"o": b"result"}})

    with connection.execute_wrapper(database_is_full):
        assert refusal(post_form(api, "command=true", ("files", "a", b"a"))) == FULL
        assert unzipped(download(api, url_of(batch, "outputs.zip")))["1/o"] == b"result"


def test_results_can_be_downloaded_from_a_disk_that_takes_no_byte(
    api, submitter, host, monkeypatch
):
    batch = make_batch(submitter, outputs=["o"])
    host.run_all(lambda job: {"outputs": {"o": b"result"}})
    writes_fail(monkeypatch)

    assert list(unzipped(download(api, url_of(batch, "outputs.zip")))) == ["1/o", "manifest.csv"]


def test_small_results_wait_on_their_host_which_keeps_its_lease(submitter, host, monkeypatch):
    batch = make_batch(submitter)
    [job] = host.take()
    report, later = host.report(job, stdout=b"42"), timezone.now() + timedelta(minutes=5)

    with monkeypatch.context() as patches:
        nearly_full(patches)
        with pytest.raises(DiskFull):
            host.sync([report], now=later)
    host.row.refresh_from_db()

    assert host.row.last_seen == later
    assert host.sync([report]).accepted == [job.attempt]
    assert Batch.objects.get(pk=batch.pk).log_bytes == 2


def test_abandoned_uploads_go_even_if_another_step_of_tidying_fails(submitter, monkeypatch):
    uploads.create(submitter, 1000)
    monkeypatch.setattr(retention, "enforce", no_space)

    with pytest.raises(ExceptionGroup):
        sweeps.tidy(timezone.now() + timedelta(days=3))

    assert not submitter.uploads.exists()
