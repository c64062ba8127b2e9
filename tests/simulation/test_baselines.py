from random import Random

import pytest

from scheduler.simulation.boinc import Boinc
from scheduler.simulation.engine import Engine
from scheduler.simulation.policies import BASELINES
from scheduler.simulation.results import received_parts
from scheduler.simulation.scenario import Machine
from tests.simulation.labs import backlog, batch, lab, simulate, turnaround


def test_fifo_keeps_a_small_batch_behind_a_big_one():
    run = simulate(lab(batch(1, 200, 10), batch(2, 10, 10, at=5), until=300), "fifo")

    assert run.batches[1].finished_at == 210


def test_round_robin_gives_submitters_every_other_job():
    run = simulate(lab(batch(1, 200, 10), batch(2, 10, 10, at=5), until=300), "round-robin")

    assert run.batches[1].finished_at == 30


def test_logical_start_order_lets_a_newcomer_pass_a_second_batch_but_not_a_first():
    busy = batch(1, 100, 10), batch(1, 100, 10, at=1)

    run = simulate(lab(*busy, batch(2, 10, 10, at=5), until=300), "lst")

    assert [batch.finished_at for batch in run.batches] == [100, 210, 110]


def test_boincs_feeder_shares_job_counts_and_not_compute_time():
    run = simulate(lab(backlog(1, 2000, 10), backlog(2, 2000, 40), until=4000), "boinc")

    assert received_parts(run)[1] == pytest.approx(0.2, abs=0.01)


def test_boincs_feeder_caps_a_newcomers_head_start():
    run = simulate(lab(backlog(1, 9000, 1), backlog(2, 9000, 1, at=200.5), until=300), "boinc")

    assert run.batches[1].sent == pytest.approx(500 + 500 / 2, abs=10)


@pytest.mark.parametrize("policy", BASELINES)
def test_overdue_job_is_sent_again(policy):
    machines = [Machine(freezes_at=1), Machine()]

    run = simulate(lab(batch(1, 2, 1000), machines=machines, until=9000), policy, patience=3)

    assert turnaround(run, 0) == 3000 + 1000


@pytest.mark.parametrize(("hosts", "accelerated"), [(150, True), (90, False)])
def test_boinc_accelerates_a_batchs_end_only_on_a_large_site(hosts, accelerated):
    rng = Random(1)
    machines = [Machine(rng.uniform(0.8, 1.2)) for _ in range(hosts)]
    machines[0] = Machine(freezes_at=20_001)
    batches = batch(1, 600, 1000), batch(1, hosts, 1000, at=20_000)
    scenario = lab(*batches, machines=machines, until=40_000, period=100)

    run = Engine(scenario, Boinc(scenario, patience=10), 1).run()

    assert (turnaround(run, 1) < 3000) == accelerated
