import math

import pytest

from scheduler.batches import control
from scheduler.dispatch.models import Attempt
from tests.factories import FakeHost, make_app, make_batch


def test_a_host_is_told_which_jobs_are_warm(submitter, tmp_path):
    make_app(tmp_path, 'name = "model"\ncommand = ["model"]\nwarm = true')
    keys = [{}, {"warm": True}, {"app": "model"}, {"app": "model", "warm": False}]
    batches = [make_batch(submitter, **each).pk for each in keys]

    warm = {work.batch: work.warm for work in FakeHost().run_all()}

    assert [warm[pk] for pk in batches] == [False, True, True, False]


@pytest.mark.parametrize(("told", "kept"), [(1.25, 1.25), (9, 2), (-1, 0), (math.nan, 0)])
def test_the_time_of_loading_is_part_of_an_attempts(submitter, told, kept):
    make_batch(submitter, warm=True)

    FakeHost().run_all(lambda work: {"elapsed_seconds": 2, "load_seconds": told})

    assert Attempt.objects.values_list("elapsed_seconds", "load_seconds").get() == (2, kept)


def test_a_host_is_told_which_of_its_workers_no_job_will_come_for(submitter):
    going_on, paused, cancelled = (make_batch(submitter, warm=True) for _ in range(3))
    control.pause(paused, actor=submitter)
    control.cancel(cancelled, actor=submitter)

    reply = FakeHost().sync(warm=[going_on.pk, paused.pk, cancelled.pk, 10**6, 2**70])

    assert reply.cool == [paused.pk, cancelled.pk, 10**6]
