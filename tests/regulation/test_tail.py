import pytest

from scheduler.batches import control, deleting, jobs, why
from scheduler.dispatch.models import Attempt
from scheduler.policy.learning import HostRecord
from scheduler.regulation.models import CopyRequest, Regulation, Schedule
from tests.batches.helpers import counts
from tests.factories import make_app, make_batch, settle


def straggle(lab, submitter, total=16, stuck=1, **keys):
    """A batch of ten-second jobs, all done but those that one host has sat on for thirty."""
    frozen, good = lab.add_host(cpus=stuck), lab.add_host()
    batch = make_batch(submitter, array=f"1-{total}", **keys)
    lab.run(good, total - stuck, lambda work: 10)
    held = lab.ask(frozen)
    lab.wait(30)
    return batch, frozen, good, held


def test_a_straggler_is_copied_and_the_first_result_wins(lab, submitter):
    batch, frozen, good, [slow] = straggle(lab, submitter)
    assert why.explain(batch, jobs.named(batch, slow.job)).job_reason["code"] == "job_awaits_copy"

    [copy] = lab.ask(good)
    good.finish(copy, {"out": b"copy"})
    late = frozen.finish(slow, {"out": b"late"})

    assert (copy.job, copy.urgent, slow.urgent) == (slow.job, True, False)
    assert late.refused == [slow.attempt]
    assert counts(batch) == {"succeeded": 16}


def test_a_late_result_counts_if_it_is_first_and_the_copy_is_stopped(lab, submitter):
    _batch, frozen, good, [slow] = straggle(lab, submitter, total=4)
    [copy] = lab.ask(good)
    lab.wait(5)

    assert frozen.finish(slow, elapsed_seconds=35).accepted == [slow.attempt]
    assert good.sync().stop == [copy.attempt]
    lab.regulate()
    assert Regulation.load().waste.waste == pytest.approx(5, rel=0.1)


def test_a_job_that_takes_the_usual_time_is_not_copied(lab, submitter):
    busy, idle = lab.add_host(), lab.add_host()
    make_batch(submitter, array="1-4")
    lab.run(idle, 3, lambda work: 10)
    lab.ask(busy)

    lab.wait(11)

    assert lab.ask(idle) == []


def test_a_long_first_job_is_left_alone_while_its_host_is_in_touch(lab, submitter):
    busy, idle = lab.add_host(), lab.add_host()
    make_batch(submitter)
    lab.ask(busy)

    lab.wait(86400)

    assert lab.ask(idle) == []


def test_one_request_makes_one_copy_and_never_on_the_same_host(lab, submitter):
    _batch, frozen, good, _held = straggle(lab, submitter, total=4)
    third = lab.add_host()

    assert frozen.sync(free_cpus=4).work == []
    assert len(lab.ask(good)) == 1
    assert lab.ask(third) == []


def test_a_failed_copy_leaves_the_first_attempt_running(lab, submitter):
    batch, frozen, good, [slow] = straggle(lab, submitter, total=4)

    good.finish(lab.ask(good)[0], exit_code=1)

    assert counts(batch) == {"succeeded": 3, "running": 1}
    assert frozen.finish(slow).accepted == [slow.attempt]


@pytest.mark.parametrize("by", ["batch", "app"])
def test_copies_can_be_forbidden(lab, submitter, tmp_path, by):
    make_app(tmp_path, 'name = "a"\ncommand = "a"\ncopies = false')
    keys = {"copies": False} if by == "batch" else {"app": "a", "copies": True}
    _batch, _frozen, good, _held = straggle(lab, submitter, total=4, **keys)

    lab.wait(86400)

    assert lab.ask(good) == []


def test_past_the_budget_a_few_copies_are_still_allowed(lab, submitter):
    good, frozen = lab.add_host(cpus=8), [lab.add_host() for _ in range(8)]
    make_batch(submitter, array="1-11")
    lab.run(good, 3, lambda work: 10)
    for host in frozen:
        lab.ask(host)

    lab.wait(30, silent=frozen)

    assert len(lab.ask(good)) == 3


def test_a_paused_batch_starts_no_copy(lab, submitter):
    batch, _frozen, good, _held = straggle(lab, submitter, total=4)

    control.pause(batch, actor=submitter)

    assert lab.ask(good) == []


def test_a_deleted_batch_leaves_nothing_with_the_regulator(lab, submitter):
    batch, _frozen, good, _held = straggle(lab, submitter, total=4)

    deleting.delete(batch)
    assert lab.ask(good) == []
    settle()
    lab.regulate()

    assert not any(model.objects.exists() for model in (Attempt, CopyRequest, Schedule))


def test_a_loser_is_charged_no_more_than_the_winner(lab, submitter):
    _batch, _frozen, good, _held = straggle(lab, submitter, total=4)
    [copy] = lab.ask(good)
    lab.wait(10)

    good.finish(copy, elapsed_seconds=10)
    lab.regulate()

    assert Regulation.load().waste.waste == pytest.approx(10, rel=0.1)


@pytest.mark.parametrize("speed", [0.99, 1.03])
def test_a_copy_goes_out_though_a_backlog_fills_the_good_host(lab, submitter, outsider, speed):
    batch, frozen, good, _held = straggle(lab, submitter, total=4)
    make_batch(outsider, array="1-100000", runtime="10s")
    for host in (frozen, good):
        host.row.record = HostRecord(speed=speed)
        host.row.save()
    lab.regulate()

    assert batch.pk in [work.batch for work in good.take(8)]


def test_a_first_job_is_copied_once_its_host_is_silent_and_it_is_overdue(lab, submitter):
    gone, idle = lab.add_host(), lab.add_host()
    make_batch(submitter, runtime="10s")
    [first] = lab.ask(gone)

    lab.wait(10)
    lab.wait(20, silent=[gone])

    assert [work.job for work in lab.ask(idle)] == [first.job]
