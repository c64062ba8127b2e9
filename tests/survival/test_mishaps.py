"""Requests that arrive twice, and servers that die at the worst moment."""

import pytest
from django.db import OperationalError, transaction

from scheduler.batches import submitting
from scheduler.batches.drafts import Draft
from scheduler.batches.models import Batch
from scheduler.files import uploads
from scheduler.files.intake import Intake
from scheduler.files.models import Upload
from scheduler.packages import results
from scheduler.submitters import accounts
from tests.api.calls import TUS, UPLOADS, client_of, refusal, url_of
from tests.batches.helpers import counts, set_quota, used
from tests.factories import make_batch, settle

DATA = b"some input"


class Killed(BaseException):
    pass


def raising(error):
    def fail(*args, **options):
        raise error

    return fail


def begin_upload(api, key):
    headers = {"Upload-Length": "1000", "Idempotency-Key": key}
    return api.post(UPLOADS, headers=TUS | headers)["Location"]


@pytest.fixture
def submit(submitter):
    """Sends one and the same request, which takes up an upload."""
    upload = uploads.create(submitter, len(DATA))
    uploads.append(upload, 0, len(DATA), [DATA])

    def submit():
        keys = {"command": ["true"], "files": [{"name": "input", "upload": str(upload.pk)}]}
        with Intake(submitter) as intake:
            return submitting.submit(intake, keys, idempotency_key="once")

    return submit


def test_an_upload_that_is_begun_twice_reserves_its_room_once(api, submitter):
    set_quota(submitter, 1500)

    assert begin_upload(api, "key") == begin_upload(api, "key")
    assert used(submitter) == 1000


def test_another_key_or_another_submitter_gets_another_upload(api, outsider):
    requests = [(api, "key"), (api, "other"), (client_of(outsider), "key"), (api, ""), (api, "")]

    assert len({begin_upload(*request) for request in requests}) == len(requests)


def test_a_submission_that_is_overtaken_by_its_twin_gets_the_twins_batch(submit, monkeypatch):
    def overtaken(*args):
        monkeypatch.undo()
        submit()
        return Draft(*args)

    monkeypatch.setattr(submitting, "Draft", overtaken)

    assert submit() == Batch.objects.get()


def test_a_submission_that_is_killed_at_its_end_leaves_no_upload_behind(submit, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(uploads, "terminate", raising(Killed))
        with pytest.raises(Killed):
            submit()

    submit()

    assert (Batch.objects.visible().count(), Upload.objects.count()) == (1, 0)


@pytest.mark.django_db(transaction=True)
def test_a_batch_stays_whole_if_the_database_dies_just_after_its_commit(
    submit, submitter, monkeypatch
):
    def start(batch, start=submitting.lifecycle.start):
        start(batch)
        transaction.on_commit(raising(OperationalError))

    monkeypatch.setattr(submitting.lifecycle, "start", start)
    with pytest.raises(OperationalError):
        submit()

    assert (counts(submit()), used(submitter)) == ({"waiting": 1}, len(DATA))


def test_a_database_that_is_down_is_an_outage_for_clients_to_wait_out(api, monkeypatch):
    monkeypatch.setattr(accounts, "token_for", raising(OperationalError))

    answer = api.get("/api/v1/me/")

    assert (answer.status_code, answer.json()["code"]) == (503, "database_down")


@pytest.mark.parametrize("route", ["packages/1.zip", "outputs.zip"])
def test_a_database_that_dies_as_a_download_begins_is_an_outage_too(
    api, submitter, host, monkeypatch, route
):
    batch = make_batch(submitter, outputs=["out"])
    host.finish(*host.take(), outputs={"out": DATA})
    settle()

    with monkeypatch.context() as patch:
        patch.setattr(results, "with_files", raising(OperationalError))
        answer = api.get(url_of(batch, route))

    assert refusal(answer) == (503, "database_down")
