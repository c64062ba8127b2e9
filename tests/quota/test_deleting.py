import pytest
from django.db.models.signals import post_init

from scheduler.batches import control, deleting, preparing
from scheduler.batches.models import Batch, Job
from scheduler.dispatch.models import Attempt, Output
from scheduler.errors import NotFound
from scheduler.files.models import InputFile
from scheduler.packages.models import Package, PackageFile
from scheduler.site.background import Superseded
from tests.api.calls import BIG, noise, url_of, used
from tests.factories import make_app, make_batch, settle


def rows_left():
    models = (Batch, Job, Attempt, Output, InputFile, Package, PackageFile)
    return [model.__name__ for model in models if model.objects.exists()]


def app_with(folder, body):
    hooks = f"from batchyard.hooks import Reject\ndef prepare_batch(batch):\n    {body}\n"
    return make_app(folder, 'name = "split"\ncommand = ["true"]', hooks=hooks).name


@pytest.mark.parametrize("state", ["active", "paused", "cancelled", "finished"])
def test_deleting_frees_everything_at_once_and_hosts_stop(api, submitter, host, state):
    batch = make_batch(submitter, files=[("a", noise(BIG))], array="1-2", outputs=["o"])
    done, running = host.take(2)
    host.finish(done, {"o": b"1"}, stdout=b"log")
    report = host.report(running, {"o": noise(BIG, 1)})
    if state == "finished":
        host.sync([report])
    elif state != "active":
        {"paused": control.pause, "cancelled": control.cancel}[state](batch, actor=submitter)
    settle(batch)
    assert batch.state == state

    assert api.delete(url_of(batch)).status_code == 204

    assert used(submitter) == 0
    assert api.get(url_of(batch)).status_code == api.delete(url_of(batch)).status_code == 404
    host.sync()
    assert host.held == {}
    assert host.sync([report]).refused == [running.attempt]
    settle()
    assert (rows_left(), used(submitter)) == ([], 0)


def test_a_rejected_batch_can_be_deleted(submitter, tmp_path):
    batch = make_batch(submitter, app=app_with(tmp_path, "raise Reject('no')"), files=[("a", b"a")])
    settle(batch)
    assert batch.state == "rejected"

    deleting.delete(batch)
    settle()

    assert (rows_left(), used(submitter)) == ([], 0)


def test_a_batch_deleted_while_its_hook_runs_keeps_none_of_what_that_made(submitter, tmp_path):
    body = "open('p', 'w').write('part'); batch.add_job('one', files={'p': 'p'})"
    batch = make_batch(submitter, app=app_with(tmp_path, body), files=[("a", b"a")])

    def delete_once_the_part_is_reserved():
        if submitter.uploads.exists() and Batch.objects.visible().exists():
            deleting.delete(Batch.objects.get())

    with pytest.raises((Superseded, NotFound)):
        preparing.prepare(batch, delete_once_the_part_is_reserved)
    settle()

    assert (rows_left(), used(submitter)) == ([], 0)


def test_the_sweep_finishes_a_deletion_that_was_killed(submitter):
    batch = make_batch(submitter, files=[("a", b"abc")])

    Batch.objects.filter(pk=batch.pk).update(purge_at=batch.created_at)
    settle()

    assert (rows_left(), used(submitter)) == ([], 0)


def test_deleting_loads_no_job_attempt_or_file(submitter, host):
    batch = make_batch(submitter, each=[(f"f{n}", b"%d" % n) for n in range(520)])
    host.run_all(lambda job: {"stdout": b"x"})
    loaded = set()

    def note(sender, **kwargs):
        loaded.add(sender)

    post_init.connect(note)
    try:
        deleting.delete(batch)
        deleting.purge(batch)
    finally:
        post_init.disconnect(note)

    assert loaded.isdisjoint({Job, Attempt, Output, InputFile})
    assert (rows_left(), used(submitter)) == ([], 0)
