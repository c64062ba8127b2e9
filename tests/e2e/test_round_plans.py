"""The talk's hosts through real dispatch, on a clock of their own. It takes 1,500 requests."""

from tests.rounds.racing import Race, Runner
from tests.rounds.talk import TALK, best_time


def test_1_to_40_equal_tasks_take_the_least_time_though_the_slowest_hosts_ask_first(submitter):
    race, counts = Race(submitter, [Runner(time / 10) for time in TALK]), range(1, 41)
    race.measure()

    assert [race.round(n, groups=n) for n in counts] == [best_time(n, TALK) / 10 for n in counts]
