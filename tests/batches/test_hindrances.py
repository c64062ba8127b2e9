from contextlib import ExitStack

import pytest

from scheduler.batches.waiting import Explainer
from scheduler.site import background
from tests.factories import make_app, make_batch, settle


def test_one_submitters_slow_hooks_leave_workers_for_others(submitter, outsider, tmp_path):
    make_app(tmp_path, 'name = "a"\ncommand = "a"', hooks="def prepare_batch(batch): pass")
    *slow, fourth = (make_batch(submitter, app="a") for _ in range(background.SEATS + 1))
    theirs = make_batch(outsider, app="a")

    with ExitStack() as workers:
        for _ in slow:
            assert workers.enter_context(background.seated("prepare", submitter.pk))
        settle(*slow, theirs)
        assert {batch.state for batch in slow} == {"preparing"}
        assert theirs.state == "active"
        assert Explainer().reason(fourth)["code"] == "awaits_preparing"
    settle()
    settle(fourth)

    assert fourth.state == "active"


@pytest.mark.parametrize("right", ["is_active", "scripts"])
def test_no_job_starts_for_an_account_that_has_lost_the_right(submitter, host, right):
    batch = make_batch(submitter)
    setattr(submitter, right, False)
    submitter.save()

    assert host.take() == []
    assert Explainer().reason(batch)["code"] == "not_allowed"
