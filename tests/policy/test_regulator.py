import pytest

from scheduler.policy import priorities
from scheduler.policy.capacity import Capacity
from scheduler.policy.facts import Account, Outlook
from scheduler.policy.forecasts import Calibration
from scheduler.policy.regulator import Situation, regulate
from scheduler.policy.rules import DAY, Rules
from scheduler.policy.shares import Holder, effective_shares
from tests.policy.builders import attempt, batch, pool

TEN = pool(*[1] * 10)


def decide(*accounts, hosts=TEN, attempts=None, clock=0, now=0, **facts):
    return regulate(
        Situation(accounts, hosts, attempts or {}, Outlook(clock), **facts), Rules(), now
    )


def test_forecast_counts_the_work_that_shares_the_pool():
    plans = decide(Account(1, 1, 0, [batch(1, 1000)]), Account(2, 3, 0, [batch(2, 300)])).plans

    assert plans[2].modelled_seconds == pytest.approx(400 * 100 / 10 + 100)
    assert plans[1].modelled_seconds == pytest.approx(1300 * 100 / 10 + 100)
    assert plans[2].deadline < plans[1].deadline


def test_forecast_range_follows_how_far_off_earlier_ones_were():
    forecast = Calibration.of([2 + n / 100 for n in range(200)]).forecast(100)

    assert 200 < forecast.soonest < forecast.likely < forecast.latest < 400


def test_idle_time_earns_at_most_a_week_of_credit():
    decisions = decide(Account(1, 1, 0, [batch()]), clock=10**9)

    assert decisions.clocks[1] == 10**9 - 7 * DAY * TEN.power


def test_newcomer_starts_level_with_those_being_served():
    outlook = decide(Account(1, 1, 5000, [batch(running=10)])).outlook

    assert priorities.settled(None, outlook) == 5000


def test_batch_that_no_host_can_run_holds_up_nobody():
    stuck, fine = Account(1, 1, 0, [batch(1, kind="gpu")]), Account(2, 1, 0, [batch(2)])

    assert decide(stuck, fine, hosts_for={"gpu": Capacity()}).plans == decide(fine).plans


def test_pool_without_hosts_has_no_plans():
    assert decide(Account(1, 1, 0, [batch()]), hosts=Capacity()).plans == {}


def test_copies_reach_the_slow_hosts_that_alone_can_run_them():
    account = Account(1, 1, 0, [batch(1, 0, running=1, kind="old")])
    late = {1: [attempt(deadline=5)]}

    decisions = decide(account, attempts=late, now=10, hosts_for={"old": pool(0.2, 0.2)})

    assert (decisions.copies, decisions.outlook.fast_pace) == ({1: [0]}, 0.2)


def test_copies_do_not_depend_on_a_small_pools_one_fast_host():
    assert pool(5, 1, 1, 1, 1).fast_pace == 1


def test_groups_share_is_split_among_its_active_members():
    group = Holder(4, members=frozenset({1, 2, 9}))

    shares = effective_shares(dict.fromkeys((1, 2, 3), Holder(1)), [group], Rules())

    assert shares == {1: 3, 2: 3, 3: 1}


def test_contributed_hosts_raise_a_share():
    shares = effective_shares({1: Holder(1, contributed=0.5), 2: Holder(1)}, [], Rules())

    assert shares == {1: 2, 2: 1}


def test_forecast_waits_for_the_slow_hosts_that_hold_the_jobs():
    account = Account(1, 1, 0, [batch(1, 0, running=1, usual_turnaround=100)])
    slow = attempt()
    slow.host.speed = 0.25

    plans = decide(account, attempts={1: [slow]}, now=50).plans

    assert plans[1].modelled_seconds == 350
