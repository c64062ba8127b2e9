import pytest

from scheduler.policy import round_times
from scheduler.policy.round_times import RoundTime, Spent


def alone(script, slowest, overhead=0):
    """A round that no other overlapped."""
    return RoundTime(Spent(script, slowest, overhead), "lab-1", slowest)


@pytest.mark.parametrize(
    ("rounds", "master", "worker", "minutes"),
    [(44, 441, 20.96, 22.9), (84, 297, 30.97, 48.8), (597, 2762, 2.35, 69.4)],
)
def test_forecast_is_the_talks_model(rounds, master, worker, minutes):
    """Three rows of its table, whose figures are rounded."""
    recent = [alone(master / rounds, worker)] * 3

    each = round_times.next_round(recent, planned=worker)

    assert round_times.forecast(recent, each, rounds, 0).likely / 60 == pytest.approx(
        minutes, 0.011
    )


@pytest.mark.parametrize(("slots", "seconds"), [(1, 9), (2, 5), (8, 4), (0, 9)])
def test_host_works_through_its_jobs_slot_by_slot(slots, seconds):
    assert round_times.host_seconds([4, 2, 3], slots) == seconds


@pytest.mark.parametrize(
    ("busy_from", "end", "expected"),
    [
        (102, 110, Spent(2, 5, 3)),
        (90, 103, Spent(0, 3, 0)),  # Begun before the last one ended.
        (90, 99, Spent(0, 0, 0)),  # Its end came to light late.
    ],
)
def test_each_moment_is_counted_once(busy_from, end, expected):
    assert round_times.spent(100, busy_from, end, slowest=5) == expected


def test_next_round_goes_by_the_hosts_of_today():
    recent = [alone(1, 10, 0.5)] * 5

    assert round_times.next_round(recent, planned=4) == Spent(1, 4, 0.5)
    assert round_times.next_round(recent, planned=None) == Spent(1, 10, 0.5)


def test_rounds_that_overlap_add_only_their_part():
    recent = [RoundTime(Spent(0, added, 0), "lab-1", 6) for added in (6, 0, 0, 6, 0, 0)]

    assert round_times.next_round(recent, planned=9).seconds == pytest.approx(3)


def test_one_mishap_is_not_expected_again_but_a_habit_is():
    mishap = [alone(1, 2), alone(3600, 2), alone(1, 2), alone(1, 2)]
    habit = [alone(1, 2), alone(9, 2), alone(1, 2), alone(9, 2)]

    assert round_times.next_round(mishap, 2).script == 1
    assert round_times.next_round(habit, 2).script == 5


@pytest.mark.parametrize(("waited", "seconds"), [(0, 40), (4, 36), (500, 30)])
def test_waiting_uses_up_one_round_at_most(waited, seconds):
    assert round_times.forecast([alone(0, 10)], Spent(0, 10), 4, waited).likely == seconds


def test_round_under_way_counts_by_its_own_size():
    ahead = round_times.forecast([alone(2, 8)], Spent(2, 8), 4, waited=50, sizes=[100])

    assert ahead.likely == 2 + 800 - 50 + 3 * 10


def test_range_is_wider_when_rounds_vary():
    steady, varied = (
        round_times.forecast([alone(0, each) for each in times], Spent(0, 10), 10, 0)
        for times in ([10] * 4, [5, 15] * 2)
    )

    assert varied.soonest < steady.soonest < 100 < steady.latest < varied.latest
