import math

import pytest

from scheduler.policy.placement import moving
from scheduler.policy.placement.facts import EdgeFacts, Problem
from scheduler.policy.placement.flows import Way, flows
from scheduler.policy.placement.model import Limit, Term, estimate
from tests.policy.placement.builders import chain, host, stage


def test_stage_uses_no_more_cores_than_it_asked_for():
    problem = chain([stage(1), stage(12, cpus=2)], [host(7, slots=8, speed=3)])

    found = estimate(problem, (7, 7))

    assert found.bottleneck == Term(2, Limit.STAGE, host=7, stage=1)
    assert found.throughput == 0.5


def test_stages_of_a_host_share_its_free_cores():
    problem = chain([stage(1), stage(2)], [host(7, slots=2, free=0.5, speed=2)], size=1e9, usual=1)

    assert estimate(problem, (7, 7)).bottleneck == Term(3, Limit.HOST, host=7, stage=1)


def test_host_sends_its_edges_in_turn_and_receives_them_likewise():
    edges = [EdgeFacts(0, 1, 10), EdgeFacts(0, 2, 30), EdgeFacts(1, 2, 40)]
    rates = {(1, 2): 10, (1, 3): 5, (2, 3): 20}
    problem = Problem([stage()] * 3, edges, [host(1), host(2), host(3)], lambda *pair: rates[pair])

    assert estimate(problem, (1, 2, 3)).terms[:3] == [
        Term(8, Limit.RECEIVING, host=3, stage=2, edge=1),
        Term(7, Limit.SENDING, host=1, stage=0, edge=1),
        Term(2, Limit.SENDING, host=2, stage=1, edge=2),
    ]


@pytest.mark.parametrize(
    ("circles", "rate"), [(("a", "b"), 1), ((None, None), 1), (("a", "a"), 0)], ids=str
)
def test_nothing_passes_where_there_is_no_way(circles, rate):
    hosts = [host(number, circle=circle) for number, circle in enumerate(circles)]

    assert estimate(chain([stage(), stage()], hosts, usual=rate), (0, 1)).throughput == 0


def test_host_with_nothing_free_is_slow_and_no_work_takes_no_time():
    assert estimate(chain([stage(1)], [host(1, free=0)]), (1,)).seconds == 100
    assert estimate(chain([stage(0)], [host(1, free=0)]), (1,)).throughput == math.inf


def test_copies_multiply_items_and_dealing_divides_them():
    diamond = [Way(2, 3), Way(1, 3), Way(0, 1), Way(0, 2)]

    assert flows(4, diamond) == ([1, 1, 1, 2], [1, 1, 1, 1])
    assert flows(4, diamond, dealers={0}) == ([1, 0.5, 0.5, 1], [0.5] * 4)


def test_each_stream_is_dealt_by_itself_and_each_source_gives_an_item():
    ways = [Way(0, 2), Way(0, 3), Way(0, 4, "copy"), Way(1, 4)]

    assert flows(5, ways, dealers={0}).stages == [1, 1, 0.5, 0.5, 2]


@pytest.mark.parametrize(
    ("gain", "unsaved", "age", "moves"),
    [
        (1.24, 0, 1e6, False),
        (1.25, 0, 0, True),
        (2, 49, 0, True),
        (2, 51, 0, False),
        (2, 589, 600, True),
        (2, 591, 600, False),
        (math.inf, 600, 0, True),
        (math.nan, 0, 600, False),
    ],
)
def test_move_must_be_clearly_better_and_pay_for_the_unsaved_work(gain, unsaved, age, moves):
    assert moving.is_worth_moving(gain, unsaved, age) is moves


@pytest.mark.parametrize(("moves", "wait"), [(0, 10), (3, 80), (9, 3600), (10_000, 3600)])
def test_each_move_doubles_the_wait_for_the_next(moves, wait):
    assert moving.has_settled(wait, moves)
    assert not moving.has_settled(wait - 1, moves)
