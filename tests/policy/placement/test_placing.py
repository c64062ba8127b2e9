import random
from dataclasses import replace
from itertools import pairwise

import pytest

from scheduler.policy.placement.facts import EdgeFacts, Problem, Unmet
from scheduler.policy.placement.model import estimate
from scheduler.policy.placement.placing import place, why_not
from tests.benchmarks import pipeline_graphs
from tests.benchmarks.pipeline_baselines import Annealing, exhaustive, is_allowed, matchmaker
from tests.policy.placement.builders import chain, host, running, stage, tangled

FAST_TO_SLOW = [host(number, speed=1 / number) for number in (1, 2, 3)]


def test_it_agrees_with_exhaustive_search_under_every_kind_of_constraint():
    placed = 0
    for seed in range(300):
        problem = tangled(seed)
        best, found = exhaustive(problem), place(problem, seed)

        assert isinstance(found, Unmet) == (best is None) == bool(why_not(problem)), seed
        if best:
            placed += 1
            assert is_allowed(problem, found), seed
            assert 0.99 * estimate(problem, found).seconds <= estimate(problem, best).seconds, seed
            assert place(running(problem, best), seed) == best, seed
    assert 100 < placed < 200


def test_neediest_stage_gets_the_best_host():
    problem = chain([stage(1), stage(3), stage(2)], FAST_TO_SLOW)

    assert place(problem, improve=False) == (3, 1, 2)


def test_transfers_count_as_need():
    stages, edges = [stage(2), stage(1), stage(0)], [EdgeFacts(1, 2, 3)]

    assert place(Problem(stages, edges, FAST_TO_SLOW, lambda *_: 1), improve=False) == (2, 1, 3)


def test_of_equal_stages_the_one_nearer_the_entry_goes_first():
    problem = chain([stage()] * 3, FAST_TO_SLOW)

    assert {place(problem, seed, improve=False) for seed in range(10)} == {(1, 2, 3)}


def test_seed_orders_stages_that_nothing_else_does():
    problem = Problem([stage()] * 3, [], FAST_TO_SLOW)

    orders = [place(problem, seed) for seed in range(30)]

    assert len(set(orders)) == 6
    assert orders == [place(problem, seed) for seed in range(30)]


def test_search_mends_a_greedy_start_on_a_fast_host_with_slow_links():
    problem = chain([stage(2), stage(1)], FAST_TO_SLOW, 10, {(1, 2): 1, (1, 3): 1}, usual=100)

    assert place(problem, improve=False)[0] == 1
    assert place(problem) == (2, 1)


def test_one_host_takes_all_when_that_beats_a_faster_circle_with_slow_links():
    hosts = [*FAST_TO_SLOW, host(9, slots=2, free=0.5, circle=None)]

    assert place(chain([stage(), stage()], hosts, size=10, usual=1)) == (9, 9)
    assert place(chain([stage(), stage()], hosts, size=1, usual=1)) == (1, 2)


def test_stages_keep_their_hosts_when_another_loses_its_own():
    hosts = [host(number, speed=2 if number == 1 else 1) for number in range(1, 6)]
    problem = chain([stage(0.1), stage(0.2), stage(1, allowed={1, 5}), stage(1)], hosts)

    assert place(running(problem, (1, 2, 99, 3))) == (1, 2, 5, 3)


def test_only_the_stage_that_gains_moves():
    hosts = [host(1, free=0.1), host(2), host(3), host(4, speed=2), host(5, speed=1.5)]
    problem = running(chain([stage(0.2), stage(1), stage(0.1)], hosts), (3, 1, 2))

    assert place(problem) == (3, 4, 2)


def test_fixed_stage_stays_on_a_slow_host():
    assert place(chain([stage(9, host=3, is_fixed=True), stage()], FAST_TO_SLOW))[0] == 3


def test_pipeline_stays_in_its_circle_unless_another_is_better():
    hosts = [host(number, slots=2, circle=None) for number in range(1, 9)]
    problem = running(chain([stage(), stage()], hosts), (7, 7))

    assert place(problem) == (7, 7)
    assert place(replace(problem, hosts=[*hosts, host(9, 2, circle=None, speed=2)])) == (9, 9)


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_a_way_when_every_slot_is_needed_and_few_are_allowed(seed):
    rng = random.Random(seed)
    hosts = [host(number, speed=rng.uniform(1, 9)) for number in range(100)]
    way = rng.sample(range(100), 100)
    stages = [stage(rng.random(), allowed={at, *rng.sample(way, 2)}) for at in way]
    problem = chain(stages, hosts)

    assert is_allowed(problem, place(problem))


def test_it_packs_stages_that_first_fit_would_not():
    problem = chain([stage(cpus=cpus) for cpus in (5, 4, 4, 3, 2, 2)], [host(1, 10), host(2, 10)])

    assert is_allowed(problem, place(problem))


def test_it_finds_the_one_path_that_reaches():
    path = random.Random(1).sample(range(20), 20)
    rates = dict.fromkeys(pairwise(path), 1)
    problem = chain([stage()] * 20, [host(number) for number in range(20)], 1, rates, usual=0)

    assert place(problem) == tuple(path)


def test_big_pool_is_thinned_to_its_best_hosts_and_few_pairs_are_asked_about():
    rng, asked = random.Random(1), []
    hosts = [host(number, speed=rng.uniform(1, 9)) for number in range(3000)]
    problem = chain([stage(rng.uniform(1, 2)) for _ in range(30)], hosts)

    found = place(replace(problem, bandwidth=lambda *pair: asked.append(pair) or 1))

    assert estimate(problem, found).seconds < 1.01 * max(s.work for s in problem.stages) / 9
    assert len(asked) < 30_000


def test_slow_host_that_alone_reaches_a_pinned_stage_is_found_in_a_big_pool():
    hosts = [host(number, speed=0.1 if number == 777 else 1) for number in range(1000)]
    problem = chain([stage(allowed={5}), stage()], hosts, 1, {(5, 777): 1}, usual=0)

    assert place(problem) == (5, 777)


def test_separate_pieces_of_a_graph_go_to_separate_circles():
    hosts = [host(number, circle=number // 2, speed=1 + number // 2) for number in range(400)]
    problem = Problem([stage()] * 4, [EdgeFacts(0, 1, 1), EdgeFacts(2, 3, 1)], hosts)

    assert sorted(place(problem)) == [396, 397, 398, 399]


@pytest.mark.parametrize("kind", pipeline_graphs.KINDS)
def test_baselines_are_as_good_as_they_claim(kind):
    problem = pipeline_graphs.problem(kind, stages=4, hosts=5, seed=2)
    best, annealing = estimate(problem, exhaustive(problem)).seconds, Annealing(problem, seed=1)

    annealed = annealing.run(2000, hot=0.3, cold=0.02)

    assert is_allowed(problem, annealed)
    assert annealing.history[-1][1] == pytest.approx(estimate(problem, annealed).seconds)
    assert annealing.history[-1][1] == pytest.approx(best)
    assert is_allowed(problem, matchmaker(problem))


def test_matchmaker_gives_the_first_stage_the_least_loaded_host():
    problem = chain([stage(1), stage(9)], [host(1, free=0.2, speed=2), host(2), host(3, free=0.5)])

    assert matchmaker(problem) == (2, 3)
    assert matchmaker(problem, sees_load=False)[0] == 1
