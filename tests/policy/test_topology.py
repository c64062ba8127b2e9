import random
from itertools import pairwise

import pytest

from scheduler.policy.topology import Spot, Traffic, ancestors, gathering_left, line_up


def spots(rack, numbers):
    return [Spot.of(n, f"10.0.0.{n}", rack=rack) for n in numbers]


def upstreams(newcomers, senders=(), flows=()):
    line = line_up(newcomers, senders, Traffic(flows))
    return {spot.host: upstream and upstream.host for spot, upstream in line}


@pytest.mark.parametrize("seed", range(5))
def test_one_wave_is_one_line_that_enters_each_rack_once(seed):
    chance = random.Random(seed)
    hosts = [s for n in chance.sample(range(1, 255), 60) for s in spots(chance.choice("xyz"), [n])]

    line = line_up(hosts, [], Traffic())

    ordered = sorted(hosts, key=lambda spot: (spot.rack, spot.host))
    assert line == list(zip(ordered, [None, *ordered], strict=False))


def test_second_wave_goes_on_from_the_end_of_the_first():
    first = spots("x", [1, 2]) + spots("y", [11, 12])
    flows = list(pairwise(first))

    assert upstreams(spots("x", [3]) + spots("y", [13]), first, flows) == {13: 12, 3: 13}


def test_each_rack_is_fed_by_its_own_holder():
    holders = spots("x", [100]) + spots("y", [2])
    newcomers = spots("x", [1, 3]) + spots("y", [99])

    assert upstreams(newcomers, holders) == {1: 100, 3: 1, 99: 2}


def test_ancestors_end_even_if_a_holder_has_come_back_behind_its_follower():
    assert ancestors(3, {3: 2, 2: 1, 1: None}) == [2, 1]
    assert ancestors(1, {1: 2, 2: 1}) == [2]


@pytest.mark.parametrize(
    ("size", "first", "last", "left"),
    [(10**7, 0, 0, 0.5), (10**7, 1.75, 0, 0.25), (10**7, 1, 1, 0), (10**11, 1, 1, 1.5)],
)
def test_gathering_ends_with_a_lull_or_at_a_limit(size, first, last, left):
    assert gathering_left(size, first, last) == left
