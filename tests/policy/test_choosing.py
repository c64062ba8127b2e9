from collections import Counter
from random import Random

import pytest

from scheduler.policy import priorities
from scheduler.policy.choosing import MAX_BATCHES, Pick, Room, choose
from scheduler.policy.facts import Account, HostFacts, Outlook
from scheduler.policy.rules import Rules
from tests.policy.builders import batch

OUTLOOK = Outlook(slice=1000)
ONE_CORE = Room(1, 0)


def picks(*accounts, room=ONE_CORE, outlook=OUTLOOK, host=None, now=0, **options):
    return choose(host or HostFacts(1, 1), room, accounts, outlook, Rules(), now, **options)


def alone(*batches):
    return Account(1, 1, 0, list(batches))


def test_one_request_is_split_by_share():
    accounts = [Account(pk, pk, 0, [batch(pk, 1000)]) for pk in (1, 3)]

    assert Counter(picks(*accounts, room=Room(40, 0))) == {Pick(1): 10, Pick(3): 30}


def test_small_batch_goes_before_a_big_one():
    assert picks(alone(batch(1, 1000)), Account(2, 1, 0, [batch(2, 5)])) == [Pick(2)]


def test_submitters_own_priority_goes_before_size():
    outlook = Outlook(slice=1000, express_cpus=10)

    assert picks(alone(batch(1, 5), batch(2, 1000, priority=1)), outlook=outlook) == [Pick(2)]


@pytest.mark.parametrize(("jobs", "first"), [(4, 2), (5, 1)])
def test_submitter_in_debt_gets_only_a_small_batch_through(jobs, first):
    debtor = Account(2, 1, 10**6, [batch(2, jobs)])

    assert picks(alone(batch(1)), debtor, outlook=Outlook(express_cpus=4)) == [Pick(first)]


@pytest.mark.parametrize(
    ("host", "chosen"),
    [
        (HostFacts(1, 1), 1),
        (HostFacts(1, 1, speed=0.1), 2),
        (HostFacts(1, 1, availability=0.1), 2),
        (HostFacts(1, 1, min_slack=450), 2),
        (HostFacts(1, 1, shortest_job=150), 2),
    ],
)
def test_host_gets_the_best_ranked_job_that_suits_it(host, chosen):
    urgent, relaxed = batch(1, 5, deadline=500), batch(2, seconds=200, deadline=10**6)

    assert picks(alone(urgent, relaxed), host=host) == [Pick(chosen)]


def test_passed_deadline_shuts_no_host_out():
    assert picks(alone(batch(1, 5, deadline=500), batch(2)), now=600) == [Pick(1)]


@pytest.mark.parametrize(("speed", "chosen"), [(0.1, [Pick(1)]), (0.001, [])])
def test_slow_host_idles_only_if_it_would_surely_be_overtaken(speed, chosen):
    assert picks(alone(batch(deadline=500)), host=HostFacts(1, 1, speed)) == chosen


def test_hard_conditions_hold_even_if_the_host_idles():
    assert picks(alone(batch()), host=HostFacts(1, 1, longest_job=50)) == []
    assert picks(alone(batch()), can_run=lambda batch: False) == []


@pytest.mark.parametrize(
    ("host", "room", "chosen"),
    [
        (HostFacts(1, 1, speed=2), ONE_CORE, Pick(1, copy=True)),
        (HostFacts(1, 1, speed=1), ONE_CORE, Pick(2)),
        (HostFacts(1, 1, speed=2, reliability=0.5), ONE_CORE, Pick(2)),
        (HostFacts(1, 1, speed=2), Room(0, 0, ahead=1), Pick(1, copy=True)),
    ],
)
def test_copy_goes_to_a_fast_reliable_host(host, room, chosen):
    account = alone(batch(1, 0, running=1, copies_wanted=1), batch(2))

    assert picks(account, host=host, room=room, outlook=Outlook(fast_pace=2)) == [chosen]


def test_one_request_serves_a_bounded_number_of_batches():
    account = alone(*(batch(pk, 1) for pk in range(100)))

    assert len(picks(account, room=Room(100, 0))) == MAX_BATCHES


def test_picks_fit_the_host_and_leave_no_room_that_a_job_could_fill():
    rng = Random(1)
    for _ in range(200):
        batches = [
            batch(pk, rng.randrange(5), cpus=rng.randint(1, 4), memory_bytes=rng.randrange(6))
            for pk in range(6)
        ]
        accounts = [Account(n, rng.randint(1, 4), rng.random(), batches[n::3]) for n in range(3)]
        room = Room(rng.randrange(12), rng.randrange(20))

        taken = Counter(pick.batch for pick in picks(*accounts, room=room))

        cpus = room.cpus - sum(b.cpus * taken[b.id] for b in batches)
        memory = room.memory_bytes - sum(b.memory_bytes * taken[b.id] for b in batches)
        assert min(cpus, memory, *(b.ready - taken[b.id] for b in batches)) >= 0
        assert not any(Room(cpus, memory).holds(b) for b in batches if taken[b.id] < b.ready)


def test_host_that_has_long_been_on_is_forgiven_its_absences():
    urgent, relaxed = batch(1, 5, deadline=500), batch(2, seconds=200, deadline=10**6)
    settled = HostFacts(1, 1, availability=0.1, uptime=86400)

    assert picks(alone(urgent, relaxed), host=settled) == [Pick(1)]


@pytest.mark.parametrize(
    ("seconds", "deadline", "chosen"),
    [(3600, None, []), (3600, 10**5, [Pick(1)]), (60, None, [Pick(1)])],
)
def test_slow_host_leaves_long_jobs_until_their_batch_is_planned(seconds, deadline, chosen):
    account = alone(batch(seconds=seconds, deadline=deadline))

    assert picks(account, host=HostFacts(1, 1, speed=0.2)) == chosen


@pytest.mark.parametrize(("clock", "first"), [(5000, 2), (9900, 1)])
def test_among_batches_that_credit_covers_the_shortest_goes_first(clock, first):
    accounts = Account(1, 1, 0, [batch(1, 50)]), Account(2, 1, clock, [batch(2, 20)])
    outlook = Outlook(clock=10_000, slice=1000)

    assert picks(*accounts, outlook=outlook) == [Pick(first)]
    assert priorities.in_order(accounts, outlook) == [first, 3 - first]


def test_backlog_in_tiny_batches_gets_no_head_start():
    tiny = Account(2, 1, 1, [batch(pk, 1) for pk in range(2, 50)])

    assert picks(alone(batch(1)), tiny) == [Pick(1)]


def test_understated_time_wins_no_more_of_the_first_round():
    liar, honest = batch(1, seconds=60, running=6), batch(2, seconds=600, running=5)

    assert picks(alone(liar), Account(2, 1, 0, [honest])) == [Pick(2)]
