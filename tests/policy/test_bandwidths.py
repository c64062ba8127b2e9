from collections import Counter

import pytest

from scheduler.policy.bandwidths import Bandwidths, after_sounding, pairs_to_measure
from scheduler.policy.locality import BYTES_A_SECOND


def test_each_host_gives_and_takes_equally_often():
    pairs = list(pairs_to_measure(range(16), most=7))

    assert len(set(map(frozenset, pairs))) == 16 * 7
    assert {*Counter(s for s, _ in pairs).values(), *Counter(r for _, r in pairs).values()} == {7}


@pytest.mark.parametrize(
    ("before", "rate", "beside", "after"),
    [
        (100, 10, 0, 10),
        (10, 100, 0, 100),
        (100, 40, 70, 100),  # A pipeline fills it.
        (100, 4, 6, 10),  # It has become slower, and is filled.
        (None, 45, 55, 100),
        (None, 5, 90, 15),  # More likely a slow peer than so small a share.
        (0, 100, 0, 100),
        (100, 0, 50, 0),
    ],
)
def test_figure_stays_within_what_a_sounding_allows(before, rate, beside, after):
    assert after_sounding(before, rate, beside) == pytest.approx(after)


def test_unmeasured_pair_is_as_fast_as_its_way_back_or_its_slower_end():
    known = Bandwidths({(1, 2): 100, (2, 3): 90, (3, 1): 100, (4, 1): 10}, {})

    assert [known.between(3, 2), known.between(2, 4), known.between(4, 3)] == [90, 10, 10]
    assert [known.between(1, 5), known.between(5, 4), known.best(4)] == [100, 10, 10]
    assert Bandwidths({}, {}).between(1, 2) == BYTES_A_SECOND


def test_narrow_link_between_racks_counts_for_all_their_hosts():
    known = Bandwidths({(1, 2): 100, (3, 4): 100, (1, 3): 10}, {1: "a", 2: "a", 3: "b", 4: "b"})

    assert known.between(4, 2) == 10


def test_host_that_nobody_reaches_can_still_receive():
    known = Bandwidths({(1, 2): 0, (1, 3): 0, (4, 1): 100, (5, 2): 0}, {})

    assert [known.between(1, 4), known.between(2, 1), known.between(5, 3)] == [0, 100, 100]
