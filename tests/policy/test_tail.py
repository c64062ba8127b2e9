import pytest

from scheduler.policy import tail
from scheduler.policy.learning import WasteRecord
from scheduler.policy.rules import Rules
from tests.policy.builders import attempt, batch

PLENTY, SPENT = WasteRecord(10**9, 0), WasteRecord(10**9, 10**9)
DEFAULTS = Rules()


def copied(attempts, now, recent=PLENTY, jobs=0, rules=DEFAULTS, **facts):
    running = len({each.job for each in attempts})
    facts = {"done": 10, "usual_turnaround": 100, "running": running} | facts
    ending = batch(1, jobs, copies_running=len(attempts) - running, **facts)
    return tail.copies([ending], {1: attempts}, recent, rules, now).get(1, [])


@pytest.mark.parametrize("heard", [False, True])
def test_straggler_is_copied_before_three_times_the_usual_turnaround(heard):
    assert copied([attempt(heard=heard)], now=110) == []
    assert copied([attempt(heard=heard)], now=250) == [0]


def test_while_jobs_wait_only_a_passed_deadline_calls_for_a_copy():
    assert copied([attempt(0, deadline=900), attempt(1, deadline=2000)], now=1000, jobs=5) == [0]


def test_batch_can_forbid_copies():
    assert copied([attempt(deadline=1)], now=1000, allows_copies=False) == []


@pytest.mark.parametrize(("progress", "jobs"), [(0.9, []), (0.1, [0])])
def test_attempt_that_shows_it_is_nearly_done_is_left_alone(progress, jobs):
    assert copied([attempt(heard=True, progress=progress)], now=500) == jobs


def test_fresh_copy_is_given_its_time():
    assert copied([attempt(), attempt(host=7, sent_at=950)], now=1000) == []


def test_job_has_a_bounded_number_of_live_attempts():
    assert copied([attempt(host=n) for n in range(3)], now=1000) == [0]
    assert copied([attempt(host=n) for n in range(4)], now=1000) == []


def test_jobs_that_are_slow_on_many_hosts_in_touch_are_taken_to_be_long():
    assert copied([attempt(job, heard=True) for job in range(5)], now=1000) == []


def test_spent_budget_still_allows_a_few_copies():
    assert copied([attempt(job) for job in range(9)], now=1000, recent=SPENT) == [0, 1, 2]


def test_all_of_one_frozen_hosts_jobs_are_among_the_few():
    frozen = [attempt(job, host=1, cpus=8, heard=True) for job in range(8)]

    assert len(copied(frozen, now=1000, recent=SPENT)) == 8


def test_copies_stop_where_the_budget_ends():
    recent = WasteRecord(work=525 / Rules().waste_fraction)

    slow = [attempt(job) for job in range(50)]

    assert len(copied(slow, now=200, recent=recent, rules=Rules(reserve_factor=0))) == 10


def test_dear_copies_leave_the_end_of_the_budget_to_cheap_ones():
    recent = WasteRecord(work=10**7 / DEFAULTS.waste_fraction, waste=0.9 * 10**7)
    ending = {"jobs": 0, "running": 1, "done": 100}
    long = batch(1, seconds=50_000, usual_turnaround=50_000, **ending)
    short = batch(2, seconds=100, usual_turnaround=100, **ending)
    attempts = {1: [attempt(1)], 2: [attempt(2)]}

    assert tail.copies([long, short], attempts, recent, Rules(min_copies=0), 10**5) == {2: [2]}


def test_short_job_that_is_slow_on_two_hosts_is_not_worth_a_tight_budget():
    tight = WasteRecord(work=10**6 / DEFAULTS.waste_fraction, waste=0.9 * 10**6)

    assert copied([attempt()], now=1000, recent=tight, rules=Rules(min_copies=0)) == [0]
    assert copied([attempt(), attempt(host=7)], now=1000, recent=tight) == []


@pytest.mark.parametrize(
    ("heard", "now", "jobs"), [(False, 150, []), (False, 200, [0]), (True, 10**6, [])]
)
def test_before_any_result_only_a_silent_hosts_job_is_copied(heard, now, jobs):
    assert copied([attempt(heard=heard)], now=now, done=0, usual_turnaround=None) == jobs


def test_stragglers_own_age_does_not_excuse_it():
    assert copied([attempt()], now=200, seconds=200, usual_seconds=100) == [0]
