import pytest

from scheduler.trust import records
from scheduler.trust.models import TrackRecord
from tests.trust.steps import answer, set_rules, states


@pytest.fixture
def roll(monkeypatch):
    """Fix the number that decides on a spot check."""
    return lambda number: monkeypatch.setattr(records.dice, "random", lambda: number)


def trust(host, batch):
    TrackRecord.objects.create(host=host.row, app=batch.app, confirmed=50)


def clean(host):
    return host.row.track_records.get().confirmed


def test_host_earns_being_believed_alone_by_confirmed_results(submit, hosts, roll):
    set_rules(clean_results=3)
    roll(0.1)
    batch = submit(5)
    for host in hosts[:2] * 3:
        answer(host)

    [work] = hosts[0].take()
    assert hosts[2].take()[0].job != work.job
    hosts[0].finish(work, {"out": b"right"})
    assert [attempt.state for attempt in batch.jobs.get(index=3).tries] == ["accepted"]
    assert clean(hosts[0]) == 3


def test_spot_check_catches_a_trusted_host_and_ends_its_record(submit, hosts, roll):
    roll(0.09)
    batch = submit()
    trust(hosts[0], batch)
    answer(hosts[0], b"lie")
    roll(0.99)
    answer(hosts[1])
    answer(hosts[2])

    assert states(batch) == ["disagreed", "accepted", "agreed"]
    assert [clean(host) for host in hosts] == [0, 1, 1]


def test_trust_ends_when_results_differ_though_nobody_settles_the_job(submit, hosts, roll):
    roll(0.09)
    batch = submit(2)
    trust(hosts[0], batch)
    answer(hosts[0], b"lie")
    answer(hosts[1])
    roll(0.99)
    answer(hosts[0], b"lie")

    assert not batch.jobs.filter(state="succeeded")
    assert list(TrackRecord.objects.values_list("confirmed", "wrong")) == [(0, 0), (0, 0)]


def test_trust_outlasts_a_match_that_is_short_of_the_quorum(submit, hosts):
    trust(hosts[1], submit(1, "quorum = 3"))
    answer(hosts[0])
    answer(hosts[1])
    assert clean(hosts[1]) == 50


def test_trusted_host_does_not_outvote_another(submit, hosts, roll):
    roll(0.99)
    batch = submit()
    trust(hosts[1], batch)
    answer(hosts[0])
    answer(hosts[1], b"lie")
    assert states(batch) == ["reported", "reported"]


def test_checking_every_result_sends_a_trusted_hosts_job_to_two_at_once(submit, hosts):
    set_rules(spot_check_fraction=1)
    trust(hosts[0], submit())
    assert [len(host.take()) for host in hosts] == [1, 1, 0]
