"""Rounds through real dispatch, on hosts of unlike speeds that come, slow down and go."""

from collections import Counter

import pytest

from scheduler.batches import again, control, why
from scheduler.dispatch.models import Attempt
from scheduler.errors import Refusal
from scheduler.hosts.models import Host
from scheduler.policy import assigning
from scheduler.regulation import passes
from scheduler.regulation.models import CopyRequest
from scheduler.rounds import grouping, paces, planning
from tests.batches.helpers import queries_of
from tests.factories import FakeHost, make_batch
from tests.rounds.racing import Race, Runner
from tests.rounds.talk import TALK, best_time


def measured(submitter, *seconds, **keys):
    race = Race(submitter, [Runner(each) for each in seconds], **keys)
    race.measure()
    return race


def copies(race):
    """Since the hosts were measured."""
    return Attempt.objects.filter(is_copy=True, job__index__gte=2 * len(race.runners)).count()


def test_the_talks_hosts_take_the_least_time_though_the_slowest_ask_first(submitter):
    """tests/e2e/test_round_plans.py has every count up to 40."""
    race, counts = measured(submitter, *(time / 10 for time in TALK)), (1, 5, 12)

    assert [race.round(n, groups=n) for n in counts] == [best_time(n, TALK) / 10 for n in counts]
    assert paces.round_seconds(race.batch, [1] * 12, race.moment) == pytest.approx(2.6, abs=0.01)


@pytest.mark.parametrize(("adaptive", "seconds", "dealt"), [(True, 2, [2, 0]), (False, 4, [1, 1])])
def test_a_slow_host_gets_a_job_only_with_first_free_pulling(submitter, adaptive, seconds, dealt):
    race = measured(submitter, 1, 4, adaptive=adaptive, copies=False)

    assert (race.round(2, groups=2), race.dealt) == (seconds, dealt)


def test_the_key_is_for_open_batches_and_is_kept_by_again(submitter):
    with pytest.raises(Refusal, match="“adaptive” is for an open batch"):
        make_batch(submitter, adaptive=False)
    batch = make_batch(submitter, open=True, adaptive=False)

    assert again.submission(batch, submitter)["adaptive"] is False


def test_the_first_round_of_a_map_measures_the_hosts_and_is_near_the_best(submitter):
    race = Race(submitter, [Runner(0.1), Runner(0.2), Runner(1)])

    assert race.round(160) < 1.05 * 10
    assert [each.per_item for _, each in sorted(paces.of(race.batch).items())] == pytest.approx(
        [0.1, 0.2, 1], rel=0.05
    )


def test_a_host_that_dies_costs_one_copy_and_nothing_in_the_next_round(submitter):
    race = measured(submitter, 1, 2.5)
    race.runners[0].dies_at = race.now + 0.5

    assert (race.round(3, groups=3), copies(race)) == (7.5, 1)
    assert (race.round(1), copies(race)) == (2.5, 1)


def test_without_copies_a_dead_hosts_job_waits_for_its_lease(submitter):
    race = measured(submitter, 1, 2, copies=False)
    race.runners[0].dies_at = race.now + 0.5
    race.add(1)

    race.run(until=race.now + 20)

    assert (race.batch.jobs.filter(state="running").count(), copies(race)) == (1, 0)


def test_a_job_that_is_kept_for_a_dead_host_soon_goes_to_another_and_then_at_once(submitter):
    race = measured(submitter, 1, 3)
    race.runners[0].dies_at = race.now

    assert [race.round(1), race.round(1)] == pytest.approx([3.5, 3], abs=0.01)


def test_nothing_is_kept_for_a_host_that_its_owner_has_paused(submitter):
    race = measured(submitter, 1, 3)
    race.runners[0].dies_at = race.now
    race.hosts[0].sync(trouble="in_use", now=race.moment)

    assert race.round(1) == 3


def test_a_host_that_slows_down_is_passed_over_and_is_used_again_when_it_recovers(submitter):
    race = measured(submitter, 0.1, 0.3)
    race.runners[0].seconds = 2
    assert race.round(1) == pytest.approx(0.65 + 0.3, abs=0.01)

    race.rest()
    assert {race.round(1) for _ in range(3)} == {0.3}

    race.runners[0].seconds, race.runners[1].hears_after = 0.1, 0.001
    race.rest(30)
    times = [race.round(1) for _ in range(assigning.RETRY_ROUNDS + 3)]
    assert (max(times), times[-1]) == pytest.approx((0.3, 0.1), abs=0.01)


def test_a_host_that_joins_may_finish_its_download_though_another_has_done_its_job(submitter):
    race = measured(submitter, 1)
    late = race.join(Runner(2, setup=6))

    assert race.round(3, groups=3) == 3
    assert len(late.jobs) == 1
    race.round(4, groups=4)
    race.round(4, groups=4)

    assert paces.of(race.batch)[race.hosts[1].row.pk].of(1) == pytest.approx(2, abs=0.01)


def test_a_job_that_lost_is_stopped_in_the_end(submitter):
    race = measured(submitter, 1)
    late = race.join(Runner(2, setup=1000))
    race.round(3, groups=3)
    assert race.ask(late).stop == []

    race.now += paces.SPARED_SECONDS

    assert len(race.ask(late).stop) == 1


def test_a_host_that_is_passed_over_runs_others_work_or_else_waits_quietly(submitter, outsider):
    race = measured(submitter, 1, 30)
    slow = race.runners[1]
    slow.requests = 0
    race.round(10, groups=10)
    assert (race.dealt, slow.requests <= 10) == ([10, 0], True)

    other = make_batch(outsider, array="1-3")
    race.add(2, groups=2)

    assert [each.batch for each in race.ask(slow).work] == [other.pk]


def test_fair_shares_decide_whose_turn_it_is(submitter, outsider):
    race = Race(submitter, [Runner(1, slots=4)])
    other = make_batch(outsider, array="1-1000", runtime=1)
    race.add(200, groups=200)

    race.run(until=race.now + 8)

    items = race.runners[0].items
    assert items[race.batch.pk] == pytest.approx(items[other.pk], abs=6)


def test_prefetching_does_not_hoard_a_round(submitter):
    race = Race(submitter, [Runner(0.1, ahead=500), Runner(0.1, ahead=500)])
    race.measure()

    assert (race.round(20, groups=20), race.dealt) == (pytest.approx(1), [10, 10])
    assert race.batch.paces.get(host=race.hosts[0].row).queued
    assert [each.of(1) for each in paces.of(race.batch).values()] == pytest.approx(
        [0.1, 0.1], abs=0.01
    )


def test_where_another_host_has_just_taken_a_job_the_next_stands_in(submitter, monkeypatch):
    race = measured(submitter, 1, 1)
    race.add(2, groups=2)
    make = planning.Plan.make

    def overtaken(plan, *args):
        make(plan, *args)
        monkeypatch.undo()
        race.ask(race.runners[1])

    monkeypatch.setattr(planning.Plan, "make", overtaken)
    race.ask(race.runners[0])

    assert race.dealt == [1, 1]


def test_a_job_that_fails_on_the_fastest_host_goes_to_another(submitter):
    race = measured(submitter, 1, 3)
    race.add(1)
    [work] = race.ask(race.runners[0]).work
    race.runners[0].jobs.clear()
    race.hosts[0].finish(work, exit_code=1, now=race.moment)

    race.run()

    assert race.dealt == [1, 1]


def test_a_paused_batch_gets_no_copies(submitter):
    race = measured(submitter, 1, 2.5)
    race.runners[0].dies_at = race.now + 0.5
    race.add(1)
    race.run(until=race.now + 1)
    control.pause(race.batch, actor=submitter)

    race.run(until=race.now + 10)

    assert copies(race) == 0


def test_grouping_counts_the_slots_that_fit_and_are_free_or_else_its_fair_part(submitter, outsider):
    batch = make_batch(submitter, open=True)
    busy = FakeHost("busy", cpus=20)
    FakeHost("no scripts", cpus=50, allow_scripts=False)

    def slots():
        return Counter(grouping.sizes(batch, 43_000, None, busy.row.last_seen)).most_common(1)[0][1]

    assert slots() == 20
    make_batch(outsider, array="1-100")
    busy.take(4)
    assert slots() == 16
    busy.take(16)
    assert slots() == 10


def test_a_requests_queries_do_not_grow_with_the_hosts_or_the_jobs(submitter):
    def count(race, jobs):
        race.add(jobs, groups=jobs)
        race.ask(race.runners[0])
        race.now += 1
        return len(queries_of(lambda: race.ask(race.runners[0])))

    few = count(small := measured(submitter, 1, 2), 4)
    control.cancel(small.batch, actor=submitter)
    Host.objects.update(revoked_at=small.moment)

    assert count(measured(submitter, 1, *[2] * 5), 40) == few


def test_the_regulator_leaves_a_long_lived_batch_in_peace(submitter):
    race = measured(submitter, 1, 1)
    race.add([5000] * 3, groups=3)
    for _ in range(3):
        for runner in race.runners:
            race.ask(runner)
        passes.run(race.moment)
        race.batch.refresh_from_db()
        assert race.batch.deadline > race.moment
        assert race.batch.schedule.quarter_at is None
        race.now += 700

    assert not race.batch.events.filter(reason__code__startswith="deadline").exists()
    assert not CopyRequest.objects.exists()


def test_why_says_that_a_job_waits_for_a_faster_host(submitter):
    race = measured(submitter, 1, 30)
    race.add(2, groups=2)
    race.run(until=race.now + 0.5)
    race.batch.refresh_from_db()

    assert why.explain(race.batch).reason["code"] == "soonest_host"
