from datetime import timedelta

import pytest
import time_machine
from django.conf import settings
from django.core.files.storage import default_storage
from django.utils import timezone

from scheduler.batches import deleting, submitting
from scheduler.batches.models import Batch
from scheduler.files import storage, uploads
from scheduler.files.intake import Intake
from scheduler.files.models import Blob, InputFile, storage_name
from scheduler.files.staging import Staging
from scheduler.site import sweeps
from tests.api.calls import (
    BIG,
    arriving,
    form_body,
    incoming,
    noise,
    post_form,
    refusal,
    sha256,
    submit,
    upload,
    used,
)
from tests.factories import make_batch, settle

DATA = noise(BIG, "sweeps")
NAME = storage_name(sha256(DATA))


def later(**time):
    return timezone.now() + timedelta(**time)


def test_a_file_leaves_the_disk_only_after_its_last_user(submitter, outsider):
    mine, theirs = (make_batch(who, files=[("a", DATA)]) for who in (submitter, outsider))

    deleting.delete(mine)
    sweeps.tidy(later(hours=2))
    assert default_storage.exists(NAME)
    deleting.delete(theirs)
    sweeps.tidy(later(hours=2))

    assert not default_storage.exists(NAME)
    assert not Blob.objects.exists()


def test_outputs_leave_the_disk_with_their_batch_and_not_before(submitter, host):
    batch = make_batch(submitter, outputs=["o"])
    host.run_all(lambda job: {"outputs": {"o": DATA}})

    sweeps.tidy(later(hours=2))
    assert default_storage.exists(NAME)
    deleting.delete(batch)
    settle()
    sweeps.tidy(later(hours=2))

    assert not default_storage.exists(NAME)


def test_an_unused_file_that_is_being_taken_up_again_is_spared(submitter):
    deleting.delete(make_batch(submitter, files=[("a", DATA)]))

    with time_machine.travel(later(days=1)), Staging() as staging:
        staging.add([DATA]).store()
        storage.collect_garbage(later(minutes=1))

    assert default_storage.exists(NAME)


def test_a_file_taken_up_in_the_middle_of_a_collection_is_spared(submitter, monkeypatch):
    files = {sha256(data): data for data in (DATA, noise(BIG, "other"))}
    deleting.delete(make_batch(submitter, files=list(files.items())))
    delete = default_storage.delete

    def delete_and_submit_the_other(name):
        delete(name)
        make_batch(submitter, files=[("a", data) for h, data in files.items() if h not in name])

    monkeypatch.setattr(default_storage, "delete", delete_and_submit_the_other)
    storage.collect_garbage(later(hours=2))

    assert b"".join(InputFile.objects.get().chunks()) in files.values()


def test_an_upload_that_expires_leaves_its_file_to_the_batch_that_uses_it(api, submitter):
    upload(api, DATA)
    submit(api, files=[{"name": "a", "sha256": sha256(DATA)}])

    sweeps.tidy(later(days=3))

    assert not submitter.uploads.exists()
    assert used(submitter) == BIG
    assert default_storage.exists(NAME)


def test_a_request_that_is_killed_half_way_leaves_nothing_after_the_sweep(submitter, monkeypatch):
    before, intake = incoming(), Intake(submitter)
    file = {"name": "a", "sha256": intake.add([DATA]).sha256}

    def die(*args, **kwargs):
        raise SystemExit

    with monkeypatch.context() as killed:  # A killed process runs no clean-up.
        killed.setattr(submitting, "_reveal", die)
        killed.setattr(deleting, "purge", lambda batch: None)
        with pytest.raises(SystemExit):
            submitting.submit(intake, {"command": ["true"], "files": [file]})
    intake.reserve(10)
    assert (used(submitter), Batch.objects.visible().count()) == (BIG + 10, 0)
    with time_machine.travel(later(days=3)):
        settle()
        sweeps.tidy(timezone.now())

    assert (used(submitter), Batch.objects.count(), Blob.objects.count()) == (0, 0, 0)
    assert incoming() <= before
    intake.close()


def test_files_that_a_kill_left_without_a_row_are_removed(submitter):
    live = uploads.create(submitter, 10)
    submitter.uploads.update(expires_at=later(days=9))
    partial, draft = settings.INCOMING_DIR / ("a" * 32), settings.DATA_DIR / "files/scratch-x"
    partial.touch()
    draft.mkdir()

    sweeps.tidy(later(hours=1))
    assert (partial.exists(), draft.exists()) == (True, True)
    sweeps.tidy(later(days=3))

    assert (partial.exists(), draft.exists(), live.path.exists()) == (False, False, True)


@pytest.mark.parametrize("lost", [3, 12, 1000, BIG + 60])
def test_a_multipart_request_that_is_cut_makes_no_batch_and_keeps_nothing(api, submitter, lost):
    before, parts = incoming(), ["command=true", ("files", "a", b"a"), ("files", "b", DATA)]

    response = post_form(api, *parts, **arriving(form_body(*parts)[:-lost]))

    assert refusal(response) == (400, "incomplete_request")
    assert (used(submitter), Batch.objects.count(), incoming()) == (0, 0, before)
