"""Which host gets which job of a round."""

import math
import random
from itertools import product

import pytest

from scheduler.policy import assigning
from scheduler.policy.assigning import Lane, Request, Running, Situation, Task, Worker
from scheduler.policy.timing import PaceRecord, Sample, Timing
from tests.rounds.talk import TALK, best_time

NOW = 10_000


def host(pk, seconds, *running, slots=1, seen_at=NOW - 1, **record):
    """One that has been measured just now, at so many ``seconds`` for an item."""
    known = {"trusted_from": 0, "is_settled": True, "at": NOW - 1} | record
    measured = PaceRecord(Timing(0, seconds), (Sample(1, seconds),), **known)
    return Worker(pk, slots, measured, list(running), seen_at)


def ask(asker, *others, sizes=(1,), now=NOW, free=1, ahead=0, behind=0, **situation):
    waiting = [Task(job, items) for job, items in enumerate(sizes)]
    situation = Situation(waiting, others, **{"calls": [NOW]} | situation)
    return assigning.assign(Request(asker, free, behind, ahead), situation, now)


def jobs(portion):
    return [task.job for task in portion.tasks]


def planned_time(sizes, timings):
    lanes = [Lane(n, timing, [0]) for n, timing in enumerate(timings)]
    return max(each.end for each in assigning.place([Task(0, n) for n in sizes], lanes))


@pytest.mark.parametrize("tasks", range(1, 41))
def test_equal_tasks_on_the_talks_hosts_take_the_least_time_possible(tasks):
    timings = [Timing(0, time) for time in TALK]

    assert planned_time([1] * tasks, timings) == best_time(tasks, TALK)


def test_the_talks_example_gives_each_host_what_its_slide_shows():
    lanes = [Lane(n, Timing(0, time), [0]) for n, time in enumerate(TALK)]

    placed = assigning.place([Task(job, 1) for job in range(8)], lanes)

    assert [each.end for each in placed] == [9, 9, 10, 13, 15, 18, 18, 20]


def test_groups_of_unlike_sizes_with_a_fixed_cost_come_near_the_best():
    def best(sizes, timings):
        def end(deal):
            own = ([n for n, to in zip(sizes, deal, strict=True) if to == it] for it in range(3))
            return max(sum(map(timing.of, its)) for timing, its in zip(timings, own, strict=True))

        return min(map(end, product(range(3), repeat=len(sizes))))

    chance, ratios = random.Random(1), []
    for _ in range(15):
        timings = [Timing(chance.uniform(0, 2), chance.uniform(1, 4)) for _ in range(3)]
        sizes = sorted((chance.randint(1, 12) for _ in range(6)), reverse=True)
        ratios.append(planned_time(sizes, timings) / best(sizes, timings))

    assert max(ratios) < 1.2
    assert sum(ratios) / len(ratios) < 1.05


def test_a_host_too_slow_to_help_gets_nothing_and_is_told_when_to_ask_again():
    portion = ask(host(1, 10), host(2, 1), sizes=[1] * 9)

    assert (jobs(portion), portion.review_at) == ([], NOW + assigning.LEAST_GRACE_SECONDS)
    assert len(ask(host(1, 10), host(2, 1), sizes=[1] * 10).tasks) == 1


def test_a_slow_host_gets_the_smaller_job_and_a_wide_one_a_job_for_each_slot():
    assert jobs(ask(host(1, 2), host(2, 1), sizes=[8, 3])) == [1]
    assert jobs(ask(host(1, 1, slots=3), host(2, 9), sizes=[5, 4, 3, 2], free=3)) == [0, 1, 2]


def test_work_that_is_running_counts():
    def gets_it(rivals_items):
        return bool(ask(host(1, 3), host(2, 1, Running(9, rivals_items, NOW))).tasks)

    assert (gets_it(1), gets_it(3)) == (False, True)


@pytest.mark.parametrize(
    ("rival", "terms"),
    [
        (host(2, 1), {"now": NOW + 0.6}),
        (host(2, 1, seen_at=NOW + 0.1), {"now": NOW + 0.2}),
        (host(2, 1), {"calls": [NOW, NOW - 0.5]}),
        (host(2, 1, slots=0), {}),
        (host(2, 1, is_missing=True), {}),
        (host(2, 1, Running(9, 1, NOW - 3)), {"allows_copies": False}),
    ],
    ids=["never came", "passed", "missed a round", "taken", "lost a job", "overdue"],
)
def test_nothing_is_kept_for_a_faster_host_that_is_not_coming(rival, terms):
    assert jobs(ask(host(1, 5), host(2, 1))) == []
    assert jobs(ask(host(1, 5), rival, **terms)) == [0]


def test_an_overdue_job_is_copied_by_an_idle_host_but_only_once_and_only_if_allowed():
    late = host(2, 1, Running(9, 4, NOW))

    before = ask(host(1, 1), late, sizes=[], now=NOW + 6)
    assert (jobs(before), before.review_at) == ([], NOW + 6.5)
    assert ask(host(1, 1), late, sizes=[], now=NOW + 6.5).tasks == [Task(9, 4, runs_on=2)]
    assert not ask(host(1, 1), late, sizes=[], now=NOW + 7, allows_copies=False).tasks
    copier = host(3, 1, Running(9, 4, NOW + 7))
    assert not ask(host(1, 1), late, copier, sizes=[], now=NOW + 60).tasks


def test_a_copy_goes_to_the_fastest_idle_host_and_never_to_the_one_that_is_late():
    late, then = host(2, 1, Running(9, 4, NOW), slots=2), {"sizes": [], "now": NOW + 6.6}

    assert not ask(host(1, 3), late, host(3, 1), **then).tasks
    assert jobs(ask(host(3, 1), late, host(1, 3), **then)) == [9]
    assert not ask(late, **then).tasks


def test_a_slow_hosts_job_is_copied_at_once_if_that_gains_much():
    def is_copied(seconds):
        return bool(ask(host(1, 1), host(2, seconds, Running(9, 1, NOW)), sizes=[]).tasks)

    assert (is_copied(1.1), is_copied(2)) == (False, True)


def test_a_host_that_is_not_measured_gets_the_smallest_job():
    sizes = [9, 5, 2, 2]

    assert jobs(ask(Worker(1, 2), sizes=sizes, free=2)) == [2, 3]
    assert jobs(ask(Worker(1, 1), host(2, 1), sizes=sizes)) == [2]


@pytest.mark.parametrize(("copies", "after"), [(True, 500), (False, 2000)])
def test_a_slow_host_is_tried_again_and_less_often_if_that_may_cost(copies, after):
    def is_tried(seconds, rounds=10):
        slow, calls = host(1, 100, at=NOW - seconds), [NOW - 2 * n for n in range(rounds)]
        return jobs(ask(slow, host(2, 1), sizes=[2, 1], allows_copies=copies, calls=calls)) == [1]

    assert (is_tried(after - 1), is_tried(after + 1)) == (False, True)
    assert not is_tried(after + 1, rounds=9)


def test_a_host_queues_at_most_half_of_its_own_jobs_and_only_those_of_the_next_second():
    def queued(seconds, count):
        portion = ask(host(1, seconds), host(2, seconds), sizes=[1] * count, ahead=500)
        assert portion.review_at == math.inf
        return len(portion.tasks) - 1

    assert [queued(0.03, 4), queued(0.03, 22), queued(0.3, 200), queued(2, 200)] == [0, 5, 3, 0]


def test_a_host_that_queues_others_short_jobs_still_gets_a_job_unless_another_is_sooner():
    assert jobs(ask(host(1, 0.1, slots=0), free=0, behind=1)) == [0]
    assert jobs(ask(host(1, 0.1, slots=0), host(2, 0.5), free=0, behind=1)) == []


def test_with_more_jobs_than_a_plan_looks_at_there_is_work_for_any_host():
    assert jobs(ask(host(1, 100), host(2, 1), sizes=[3, 2], has_more=True)) == [1]


def test_a_rounds_run_time_leaves_out_the_time_between_jobs():
    timing = Timing(per_job=0.5, per_item=1, overhead=0.25)

    assert assigning.run_seconds([4, 4, 1, 1], [timing, timing]) == 5.5
