"""Real threads, each with its own connection."""

from functools import partial

import pytest

from scheduler.dispatch.models import Attempt
from tests.dispatch.test_races import together
from tests.trust.steps import kept, set_rules, sibling_of

pytestmark = pytest.mark.django_db(transaction=True)


def work_off(host, data):
    while work := host.take(8):
        host.sync([host.report(each, {"out": data}) for each in work])


def test_racing_hosts_give_each_owner_one_vote(submit, hosts):
    set_rules(spot_check_fraction=1)
    batches = [submit(12), submit(12)]
    liars = [hosts[0], sibling_of(hosts[0]), sibling_of(hosts[0])]
    work = [partial(work_off, host, b"lie") for host in liars]
    work += [partial(work_off, host, b"right") for host in hosts[1:]]

    together(*work)
    together(*work)

    assert [kept(batch) for batch in batches] == [[b"right"] * 12] * 2
    votes = Attempt.objects.values_list("job", "host__token")
    assert len(votes) == len(set(votes))
