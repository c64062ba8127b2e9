"""The policy's promises to a lab of ten steady machines."""

from dataclasses import replace

import pytest

from scheduler.policy.rules import DAY
from scheduler.simulation.results import measure, received_parts
from scheduler.simulation.scenario import Machine, Submission
from tests.simulation.labs import backlog, batch, lab, simulate, turnaround


@pytest.mark.parametrize("seconds", [0.01, 1, 600, 2 * DAY])
def test_small_batch_behind_a_huge_one_starts_at_the_next_free_slot(seconds):
    small = batch(2, 20, seconds, at=20.5 * seconds)
    scenario = lab(backlog(1, 100_000, seconds), small, until=21.1 * seconds, period=5 * seconds)

    assert simulate(scenario).batches[1].sent >= 1


@pytest.mark.parametrize("seconds", [0.01, 1, 600, 2 * DAY])
def test_small_batch_behind_a_huge_one_ends_within_a_few_rounds(seconds):
    small = batch(2, 20, seconds, at=20.5 * seconds)
    scenario = lab(backlog(1, 100_000, seconds), small, until=40 * seconds, period=seconds)

    assert turnaround(simulate(scenario), 1) <= 5 * seconds


def test_submitter_gets_a_small_batch_past_their_own_huge_one():
    run = simulate(lab(backlog(1, 10_000, 10), batch(1, 20, 10, at=105), until=400))

    assert turnaround(run, 1) <= 40


def test_shares_of_1_to_3_hold_over_half_a_minute_of_short_jobs():
    floods = backlog(1, 10_000, 0.1), backlog(2, 10_000, 0.1)

    run = simulate(lab(*floods, until=30, shares={1: 1, 2: 3}))

    assert measure(run).share_error < 0.05


def test_shares_hold_in_compute_time_when_job_lengths_differ_a_hundredfold():
    run = simulate(lab(backlog(1, 10_000, 1), backlog(2, 100, 100), until=1000))

    assert received_parts(run)[1] == pytest.approx(0.5, rel=0.05)


def test_understating_costs_tenfold_gains_nothing():
    liar, honest = backlog(1, 1000, 100, stated=10), backlog(2, 1000, 100, stated=100)

    run = simulate(lab(liar, honest, until=5000, period=30))

    assert received_parts(run)[1] == pytest.approx(0.5, rel=0.05)


def test_cutting_work_into_tiny_batches_gains_nothing():
    tiny = [backlog(1, 2, 100)] * 200
    scenario = lab(*tiny, backlog(2, 2000, 100), until=10_000, period=200, shares={1: 1, 2: 3})

    run = simulate(replace(scenario, pass_on_submission=False))

    assert measure(run).share_error < 0.1


def test_big_batch_is_not_starved_by_its_submitters_stream_of_small_ones():
    stream = [batch(1, 12, 100, at=100 * n, stated=100) for n in range(60)]

    run = simulate(lab(batch(1, 100, 100, stated=100), *stream, until=6000, period=100))

    assert turnaround(run, 0) < 5000


@pytest.mark.parametrize("busy", [False, True])
@pytest.mark.parametrize(("hosts", "jobs"), [(5, 16), (10, 20), (100, 1000)])
def test_frozen_hosts_job_is_copied_within_three_times_the_usual_turnaround(hosts, jobs, busy):
    machines = [Machine(freezes_at=5), *[Machine()] * (hosts - 1)]
    flood = [backlog(2, 10_000, 1, at=10 * (jobs // hosts) + 5)] * busy
    scenario = lab(batch(1, jobs, 10), *flood, machines=machines, until=150, period=2)

    run = simulate(scenario)

    assert turnaround(run, 0) <= max(3 * 10, 10 * (jobs / (hosts - 1) + 1)) + 10


def test_healthy_lab_makes_no_copies():
    run = simulate(lab(batch(1, 95, 60), batch(2, 3, 3600), until=4000, period=30))

    assert (measure(run).unfinished, measure(run).waste) == (0, 0)


def test_jobs_that_are_simply_long_are_not_all_copied():
    uneven = Submission(1, 0, [10] * 5 + [5000] * 5)

    run = simulate(lab(uneven, until=6000, period=30))

    assert (measure(run).unfinished, measure(run).waste) == (0, 0)


def test_no_host_idles_while_jobs_wait():
    machines = [Machine(speed) for speed in (0.1, 0.3, 1, 1, 3)]

    run = simulate(lab(backlog(1, 10_000, 30), machines=machines, until=3000, period=30))

    assert sum(run.at_horizon.received.values()) == pytest.approx(5.4 * 3000, rel=0.01)
