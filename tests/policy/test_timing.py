"""Measuring a host's time, and grouping a map's items by it."""

import random

import pytest

from scheduler.policy import assigning, grouping
from scheduler.policy.timing import PaceRecord, Result, Timing, pooled
from tests.rounds.talk import TALK, best_time


def after(record, *runs, overhead=0, **result):
    """Each run is so many items in so many seconds, one after the other."""
    for items, seconds in runs:
        took = seconds + overhead + result.get("loaded", 0)
        record = record.after([Result(items, record.at, seconds, **result)], record.at + took)
    return record


def steady(per_job=0, per_item=1, **terms):
    runs = [(items, per_job + per_item * items) for items in (1, 8, 4, 2, 1, 8, 4, 2)]
    return after(PaceRecord(), *runs, **terms)


def test_jobs_of_unlike_sizes_tell_the_fixed_cost_from_the_time_for_an_item():
    timing = steady(per_job=0.3, per_item=0.01, overhead=0.05).timing

    assert (timing.per_job, timing.per_item, timing.overhead) == pytest.approx((0.35, 0.01, 0.05))


def test_a_slow_start_is_forgotten_with_the_next_result():
    cold = after(PaceRecord(), (1, 60))

    assert cold.wants_trial(1, cold.at, 0, is_free=True)
    assert after(cold, (1, 2)).timing.of(1) == pytest.approx(2)


def test_a_download_a_workers_loading_and_a_wait_in_the_queue_do_not_count():
    assert after(PaceRecord(), (1, 2), overhead=300).timing.of(1) == pytest.approx(2)
    assert after(steady(), (1, 1), (1, 1), loaded=60).timing.of(1) == pytest.approx(1)
    assert after(steady(), (1, 1), (1, 1), overhead=3, was_queued=True).timing.of(
        1
    ) == pytest.approx(1)


def test_a_busy_server_does_not_make_a_host_slow():
    record = after(steady(per_item=0.1, overhead=0.02), *[(1, 0.1)] * 5, overhead=0.5)

    assert record.timing.of(1) == pytest.approx(0.12)


def test_the_first_jobs_of_all_slots_count_as_first():
    record = after(PaceRecord(), (1, 60), (1, 2))

    assert record.after([Result(1, 0, 62)], 62).timing.of(1) == pytest.approx(2)


def test_the_time_for_which_an_owner_freezes_a_job_counts():
    record = PaceRecord()
    for items in (1, 8, 4, 2, 1):
        record = after(record, (items, items), overhead=items)

    assert record.timing.of(8) == pytest.approx(16, rel=0.1)


@pytest.mark.parametrize("factor", [5, 0.2])
def test_two_results_in_a_row_change_the_time_and_one_does_not(factor):
    once = after(steady(), (4, 4 * factor))

    assert once.timing.per_item == pytest.approx(1)
    assert after(once, (4, 4 * factor)).timing.per_item == pytest.approx(factor)


def test_a_host_that_is_late_and_loses_its_job_is_measured_afresh():
    record = steady()
    late = record.after_losing(2, record.at, record.at + 10)

    assert (late.is_missing, late.timing.per_item) == (True, 5)
    assert record.after_losing(2, record.at, record.at + 1).timing == record.timing
    back = after(late, (2, 2))
    assert (back.is_missing, back.timing.per_item) == (False, pytest.approx(1))


@pytest.mark.parametrize("ran", [0, 1e300])
def test_whatever_a_host_reports_its_time_is_positive_and_no_more_than_it_had(ran):
    record = PaceRecord()
    for items in (1, 9, 3, 1):
        record = record.after([Result(items, record.at, ran, loaded=ran)], record.at + 1)
        assert 0 < record.timing.per_item <= record.timing.of(items) <= 1


def test_uneven_items_leave_like_hosts_alike():
    chance = random.Random(1)

    def measured():
        sizes = (1, 7, 6, 5, 3, 2, 1) * 2
        runs = [(n, sum(chance.lognormvariate(-0.5, 1) for _ in range(n))) for n in sizes]
        return after(PaceRecord(), *runs).timing

    timings = pooled({host: measured() for host in range(30)}).values()

    assert all(0.6 < timing.of(10) / 10 < 1.6 for timing in timings)


@pytest.mark.parametrize("groups", [1, 3, 7, 50])
def test_fixed_groups_are_equal(groups):
    sizes = grouping.equal(20, groups)

    assert (sum(sizes), len(sizes), sizes[0] - sizes[-1] <= 1) == (20, min(groups, 20), True)


def test_any_grouping_has_every_item_once_the_biggest_first_and_few_enough_jobs():
    chance = random.Random(2)
    for _ in range(100):
        items, count = int(10 ** chance.uniform(0, 6)), int(10 ** chance.uniform(0, 2.3))
        slots = [Timing(chance.choice([0, 1e-3, 5]), 10 ** chance.uniform(-7, 3))] * count
        slots += [Timing(chance.random(), 10 ** chance.uniform(-7, 3)) for _ in range(3)]
        for sizes in (grouping.measured(items, slots, 100), grouping.blind(items, count - 1, 100)):
            assert (sum(sizes), sorted(sizes, reverse=True)) == (items, sizes)
            assert (sizes[-1] > 0, len(sizes) <= 100) == (True, True)


def test_cheap_items_make_few_jobs():
    slots = [Timing(0.03, 1e-7)] * 8

    assert grouping.blind(8, 8, 10_000) == grouping.measured(8, slots, 10_000) == [1] * 8
    assert len(grouping.blind(10**6, 8, 10_000)) == 56
    assert grouping.measured(10**6, slots, 10_000) == [125_000] * 8


def test_long_items_make_jobs_that_are_no_great_loss():
    sizes = grouping.measured(8000, [Timing(0.1, 1)] * 8, 10_000)

    assert (sizes[0], sizes[-1]) == (pytest.approx(59, abs=1), pytest.approx(2, abs=1))


def test_a_host_too_slow_to_start_one_job_gets_no_share():
    assert grouping.measured(100, [Timing(0.5, 0.001), Timing(60, 0.001)], 10_000) == [100]


@pytest.mark.parametrize("items", [50, 200, 5000])
def test_groups_on_the_talks_hosts_cost_little_more_than_single_tasks_that_cost_nothing(items):
    slots = [Timing(1, time) for time in TALK]
    ideal = best_time(items, TALK) if items < 1000 else items / sum(1 / time for time in TALK)

    assert assigning.run_seconds(grouping.measured(items, slots, 10_000), slots) < 1.08 * ideal
