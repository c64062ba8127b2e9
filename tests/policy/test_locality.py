from collections import Counter

import pytest

from scheduler.policy import priorities
from scheduler.policy.choosing import Pick, Room, choose
from scheduler.policy.facts import Account, HostFacts, Outlook
from scheduler.policy.locality import Want
from scheduler.policy.rules import Rules
from tests.policy.builders import batch

A, B = (Want("dataset", digest, 4_900_000_000) for digest in "ab")  # 100 s to fetch.
OUTLOOK = Outlook(slice=1000)


def picks(*accounts, holds="", now=0, room=None):
    host = HostFacts(1, 8, holdings=list(holds))
    return choose(host, room or Room(1, 0), accounts, OUTLOOK, Rules(), now)


def alone(*batches):
    return Account(1, 1, 0, list(batches))


@pytest.mark.parametrize(("holds", "chosen"), [("", 1), ("a", 1), ("b", 2)])
def test_host_takes_the_batch_whose_data_it_has(holds, chosen):
    first, second = batch(1, 50, wants=(A,)), batch(2, 50, wants=(B,))

    assert picks(alone(first, second), holds=holds) == [Pick(chosen)]
    assert picks(alone(first), Account(2, 1, 0, [second]), holds=holds) == [Pick(chosen)]


def test_priority_and_a_long_wait_both_go_before_what_is_held():
    held = batch(2, 50, wants=(B,), arrival=101)

    assert picks(alone(batch(1, 50, wants=(A,)), held), holds="b") == [Pick(1)]
    urgent = batch(1, 50, wants=(A,), arrival=500, priority=1)
    assert picks(alone(urgent, held), holds="b") == [Pick(1)]


def test_shares_hold_on_a_host_that_never_gets_the_one_submitters_data():
    wants = {1: A, 2: B}
    accounts = {
        n: Account(n, 1, 0, [batch(n, 10**4, seconds=10, wants=(wants[n],))]) for n in wants
    }
    served = Counter()
    for _ in range(200):
        [pick] = picks(*accounts.values(), holds="a")
        served[pick.batch] += 1
        accounts[pick.batch].clock = priorities.charged(accounts[pick.batch].clock, 10, 1)

    assert served == {1: 105, 2: 95}  # The lead is one fetch, and does not grow.


@pytest.mark.parametrize(
    ("jobs", "now", "taken"), [(4, 0, 0), (6, 0, 2), (4, 99, 0), (4, 101, 4)], ids=str
)
def test_idle_holders_get_a_head_start_of_one_fetch(jobs, now, taken):
    account = alone(batch(1, jobs, seconds=600, wants=(A,), held_cpus=4))

    assert len(picks(account, now=now, room=Room(8, 0))) == taken
    assert len(picks(account, holds="a", now=now, room=Room(8, 0))) == jobs


@pytest.mark.parametrize(
    ("facts", "taken"),
    [
        ({"waiting": 20}, 0),
        ({"waiting": 23}, 3),
        ({"waiting": 20, "running_for": 101}, 8),
        ({"waiting": 20, "running": 0}, 8),
        ({"waiting": 20, "usual_turnaround": 50}, 8),
        ({"waiting": 20, "quorum": 2}, 8),
        ({"waiting": 20, "is_planned": True}, 8),
    ],
)
def test_nobody_fetches_for_jobs_that_the_running_slots_will_reach_sooner(facts, taken):
    facts = {"seconds": 10, "running": 2, "wants": (A,)} | facts
    account = alone(batch(1, facts.pop("waiting"), **facts))

    assert len(picks(account, now=10**6, room=Room(8, 0))) == taken


@pytest.mark.parametrize(("running_for", "copies"), [(50, []), (150, [Pick(1, copy=True)])])
def test_a_host_that_may_still_be_fetching_is_not_raced_by_another_fetch(running_for, copies):
    late = batch(1, 0, running=1, copies_wanted=1, running_for=running_for, wants=(A,))

    assert picks(alone(late)) == copies


def test_a_full_disk_takes_only_what_it_holds():
    account, room = alone(batch(1, 5, wants=(A,))), Room(1, 0, disk_bytes=10**9)

    assert (picks(account, room=room), picks(account, holds="a", room=room)) == ([], [Pick(1)])
