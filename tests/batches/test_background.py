from django.test import TestCase
from kombu.exceptions import OperationalError

from scheduler import tasks
from tests.factories import make_app, make_batch, settle


def test_a_task_that_the_broker_refused_is_queued_by_the_next_sweep(
    submitter, tmp_path, monkeypatch
):
    make_app(tmp_path, 'name = "a"\ncommand = ["true"]', hooks="def prepare_batch(batch): pass")

    def down(*args, **options):
        raise OperationalError("Connection refused")

    with monkeypatch.context() as patches, TestCase.captureOnCommitCallbacks(execute=True):
        patches.setattr(tasks.prepare, "apply_async", down)
        batch = make_batch(submitter, app="a")
    assert batch.state == "preparing"
    settle(batch)

    assert batch.state == "active"
