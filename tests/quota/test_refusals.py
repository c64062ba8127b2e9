import io
import zipfile
from functools import partial

import pytest

from scheduler.batches import deleting
from scheduler.batches.models import Batch
from scheduler.files.models import Blob, InputFile
from scheduler.packages import building
from tests.api.calls import (
    BIG,
    arriving,
    begin_upload,
    client_of,
    form_body,
    incoming,
    noise,
    post_form,
    race,
    refusal,
    set_quota,
    sha256,
    submit,
    upload,
    used,
)
from tests.factories import FakeHost, make_batch

WAYS_IN = {
    "multipart": lambda api, data: post_form(api, "command=true", ("files", "a", data)),
    "json": lambda api, data: submit(api, files=[{"name": "a", "content": data.decode()}]),
    "tus": lambda api, data: begin_upload(api, len(data)),
}


@pytest.fixture(params=WAYS_IN)
def send(request):
    return WAYS_IN[request.param]


def test_what_fits_to_the_byte_is_taken_and_one_more_is_not(api, submitter, send):
    set_quota(submitter, BIG + 600)
    old = make_batch(submitter, name="old run", files=[("a", b"x" * 600)])
    before = incoming()

    response = send(api, b"y" * (BIG + 1))

    problem = response.json()
    assert refusal(response) == (413, "quota_exceeded")
    assert [problem[f"{key}_bytes"] for key in ("needed", "room", "used", "quota")] == [
        *(BIG + 1, BIG, 600, BIG + 600)
    ]
    assert f"batch {old.pk} “old run”" in problem["detail"]
    assert (used(submitter), Blob.objects.count(), incoming()) == (600, 0, before)
    assert send(api, b"y" * BIG).status_code == 201
    assert used(submitter) == BIG + 600


def test_a_multipart_request_that_cannot_fit_is_refused_unread(api, submitter):
    set_quota(submitter, 1000)
    part = ("files", "a", bytes(1_000_000))
    body = io.BytesIO(form_body(part))

    assert refusal(post_form(api, part, **arriving(body))) == (413, "quota_exceeded")
    assert body.tell() == 0


def test_an_archive_is_judged_by_what_it_unpacks_to(api, submitter):
    set_quota(submitter, 10_000)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        writer.writestr("zeros", bytes(100_000))

    response = post_form(api, "command=true", ("each", "a.zip", archive.getvalue()))

    assert refusal(response) == (413, "quota_exceeded")


def test_a_file_that_is_there_already_needs_no_room(api, submitter):
    set_quota(submitter, 5)
    make_batch(submitter, files=[("a", b"12345")])

    assert submit(api, files=[{"name": "b", "sha256": sha256(b"12345")}]).status_code == 201


def test_the_refusal_explains_files_that_no_single_deletion_frees(api, submitter):
    set_quota(submitter, 5)
    for _ in range(2):
        make_batch(submitter, files=[("a", b"12345")])

    assert "share their files" in begin_upload(api, 1).json()["detail"]


@pytest.mark.django_db(transaction=True)
def test_uploads_that_race_cannot_pass_the_quota_together(submitter):
    set_quota(submitter, 2 * BIG + 5000)
    senders = [*WAYS_IN.values()] * 3
    requests = [
        partial(send, client_of(submitter), str(number).encode() * BIG)
        for number, send in enumerate(senders)
    ]

    statuses = [response.status_code for response in race(*requests)]

    assert set(statuses) == {201, 413}
    assert used(submitter) == statuses.count(201) * BIG <= 2 * BIG


@pytest.mark.django_db(transaction=True)
def test_the_same_file_sent_at_once_in_every_way_is_charged_once(submitter):
    data = b"z" * BIG
    ways = [WAYS_IN["multipart"], WAYS_IN["json"], upload] * 2

    race(*(partial(send, client_of(submitter), data) for send in ways))

    assert (used(submitter), InputFile.objects.count(), Batch.objects.count()) == (BIG, 1, 4)


@pytest.mark.django_db(transaction=True)
def test_submitting_working_packaging_and_deleting_at_once_keep_the_books(submitter):
    def submit_and_delete():
        for _ in range(4):
            deleting.delete(make_batch(submitter, files=[("a", noise(BIG))], array="1-5"))

    def package():
        for _ in range(6):
            building.build(Batch.objects.get(pk=kept.pk))

    kept = make_batch(submitter, array="1-30")
    hosts = [FakeHost(f"lab-{number}") for number in (1, 2)]

    def work(host):
        while jobs := host.take(3):
            host.sync([host.report(job, stdout=b"out") for job in jobs])

    race(submit_and_delete, submit_and_delete, package, package, *(partial(work, h) for h in hosts))
    work(hosts[0])
    building.build(Batch.objects.get(pk=kept.pk))

    assert used(submitter) == 90
    assert sum(package.jobs for package in kept.packages.all()) == 30
