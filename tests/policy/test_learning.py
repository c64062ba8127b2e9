from random import Random

import pytest

from scheduler.policy.learning import HostRecord, JobRecord, WasteRecord, compared, first_estimate
from scheduler.policy.rules import DAY, Rules


def test_stated_time_counts_only_until_there_is_a_result():
    assert JobRecord().job_seconds(10, 0, Rules()) == 10
    assert JobRecord().after(100, 100).job_seconds(10, 0, Rules()) == 100


def test_job_is_not_expected_to_take_less_than_it_has_run():
    assert JobRecord().job_seconds(10, 70, Rules()) == 70


def test_one_very_late_result_moves_the_usual_turnaround_little():
    record = JobRecord()
    for turnaround in [100] * 19 + [DAY]:
        record = record.after(100, turnaround)

    assert record.usual_turnaround < 150


def test_hosts_relative_speeds_are_learned_from_results():
    rng, jobs, hosts = Random(1), JobRecord(), {1: HostRecord(), 4: HostRecord()}
    for speed in [1, 4] * 200:
        elapsed, host = rng.uniform(80, 120) / speed, hosts[speed]
        hosts[speed] = host.after_result(elapsed, elapsed, jobs)
        jobs = jobs.after(elapsed * host.speed, elapsed)

    assert hosts[4].speed / hosts[1].speed == pytest.approx(4, rel=0.1)


def test_availability_is_computing_time_over_turnaround():
    host = HostRecord().after_result(DAY, 4 * DAY, JobRecord())

    assert host.availability == pytest.approx(0.25, abs=0.01)


def test_losses_lower_reliability_and_results_restore_it():
    lost = HostRecord().after_loss()

    assert lost.reliability < lost.after_result(1, 1, JobRecord()).reliability < 1


def test_old_waste_fades():
    assert WasteRecord(100, 10).after(2 * DAY, 5, 1) == WasteRecord(55, 6)


@pytest.mark.parametrize(
    ("stated", "last_stated", "expected"),
    [(None, None, 100), (1000, 1000, 100), (2000, 1000, 200), (1000, None, 1000), (50, 50, 50)],
)
def test_stated_time_is_cut_by_as_much_as_the_last_was_too_long(stated, last_stated, expected):
    assert first_estimate(stated, JobRecord().after(100, 100), last_stated) == expected


@pytest.mark.parametrize(
    ("waiting", "running", "racing"), [(0, 1, True), (9, 50, True), (9, 4, False)]
)
def test_first_and_last_rounds_are_a_race(waiting, running, racing):
    assert JobRecord(count=10).is_racing(waiting, running) == racing


def test_finished_batch_ranks_the_hosts_that_raced():
    hosts = dict.fromkeys((1, 2, 4, 8), HostRecord())

    learned = compared([(speed, 800 / speed) for speed in hosts], hosts)

    assert learned[1].speed < learned[2].speed < 1 < learned[4].speed < learned[8].speed


def test_host_is_not_compared_with_itself_alone():
    assert compared([(1, seconds) for seconds in range(1, 50)], {1: HostRecord()}) == {}
