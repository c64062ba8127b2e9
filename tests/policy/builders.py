from scheduler.policy.capacity import Capacity
from scheduler.policy.facts import AttemptFacts, BatchFacts, HostFacts


def batch(pk=1, jobs=100, seconds=100, **facts):
    return BatchFacts(pk, seconds, waiting=jobs, ready=jobs, **facts)


def pool(*speeds):
    return Capacity.of(HostFacts(pk, 1, speed) for pk, speed in enumerate(speeds))


def attempt(job=0, *, host=None, cpus=1, sent_at=0, deadline=None, **facts):
    return AttemptFacts(
        job, HostFacts(job if host is None else host, cpus), sent_at, deadline, **facts
    )
