from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.policy.turns import MAX_BATCHES, Queue, Room, take_turns


def queue(batch, submitter, ready=100, **fields):
    return Queue(batch, submitter, **{"submitter_turn": 0, "turn": 0, "ready": ready} | fields)


def served(queues, room):
    return [pick.batch for pick in take_turns(queues, room, limit=500)]


def test_splitting_work_into_batches_gains_no_turns():
    queues = [queue(1, submitter=1), queue(2, submitter=1), queue(3, submitter=2)]

    assert served(queues, Room(6, 0)) == [1, 3, 2, 3, 1, 3]


def test_whoever_was_served_longest_ago_goes_first():
    queues = [queue(1, 1, submitter_turn=9), queue(2, 2, submitter_turn=4)]

    assert [(p.batch, p.turn) for p in take_turns(queues, Room(2, 0), 500)] == [(2, 10), (1, 11)]


def test_a_job_that_does_not_fit_lets_smaller_ones_by():
    assert served([queue(1, 1, cpus=3), queue(2, 2)], Room(5, 0)) == [1, 2, 2]


def test_one_request_draws_on_a_bounded_number_of_batches():
    picks = served([queue(n, n) for n in range(100)], Room(100, 0))

    assert (len(picks), len(set(picks))) == (100, MAX_BATCHES)


_small = st.integers(0, 5)


@settings(max_examples=100, derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(_small, _small, st.integers(1, 4), _small), max_size=6), _small, _small)
def test_a_host_is_filled_and_never_overfilled(shapes, cpus, memory):
    queues = [
        queue(n, submitter, ready, cpus=wide, memory_bytes=deep)
        for n, (submitter, ready, wide, deep) in enumerate(shapes)
    ]

    taken = Counter(served(queues, Room(cpus, memory)))

    cpus -= sum(q.cpus * taken[q.batch] for q in queues)
    memory -= sum(q.memory_bytes * taken[q.batch] for q in queues)
    left = [q for q in queues if taken[q.batch] != q.ready]
    assert min(cpus, memory) >= 0
    assert all(taken[q.batch] < q.ready for q in left)
    assert not any(q.cpus <= cpus and q.memory_bytes <= memory for q in left)
