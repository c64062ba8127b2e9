from collections import Counter
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.utils import timezone

from scheduler.batches import control
from scheduler.hosts.models import Host
from scheduler.regulation import shares
from scheduler.regulation.models import GroupShare, Regulation
from scheduler.submitters import quota
from tests.factories import make_batch, make_submitter

BACKLOG = "1-100000"


def effective(submitter):
    return Regulation.load().share_of(submitter)


def test_backlogged_submitters_get_work_by_their_shares(lab, submitter):
    host = lab.add_host()
    small = make_batch(submitter, array=BACKLOG)
    large = make_batch(make_submitter("large", share=3), array=BACKLOG)

    served = Counter(work.batch for work in lab.run(host, 24))

    assert served[large.pk] == pytest.approx(18, abs=1)
    assert served[small.pk] == pytest.approx(6, abs=1)


def test_shares_count_real_time_whatever_was_estimated(lab, submitter, outsider):
    host = lab.add_host()
    honest = make_batch(submitter, array=BACKLOG, runtime="1m")
    make_batch(outsider, array=BACKLOG, runtime="1s")

    def seconds(work):
        return 60 if work.batch == honest.pk else 600

    served = Counter(work.batch == honest.pk for work in lab.run(host, 22, seconds))

    assert served == {True: 20, False: 2}


def test_a_small_batch_behind_a_huge_one_starts_at_the_next_free_slot(lab, submitter, outsider):
    host = lab.add_host()
    make_batch(submitter, array=BACKLOG)
    lab.run(host, 5)

    small = make_batch(outsider, array="1-20")

    assert lab.ask(host)[0].batch == small.pk


def test_a_charge_is_cores_times_time_over_the_share(lab):
    host, wide = lab.add_host(cpus=8), make_submitter("wide", share=2)
    make_batch(wide, cpus=4, runtime="1s")
    [work] = lab.ask(host)

    lab.wait(50)
    host.finish(work, elapsed_seconds=50)

    assert quota.current(wide.pk).clock == 4 * 50 / 2


def test_a_host_cannot_bill_for_longer_than_it_had_the_job(lab, submitter):
    host = lab.add_host()
    make_batch(submitter)

    host.finish(lab.ask(host)[0], elapsed_seconds=1e12)

    assert quota.current(submitter.pk).clock == 60


def test_what_a_cancelled_batch_had_running_is_refunded(lab, submitter, outsider):
    host = lab.add_host(cpus=4)
    costly = make_batch(submitter, array=BACKLOG, runtime="100d")
    lab.ask(host)
    control.cancel(costly, actor=submitter)
    host.sync()
    mine, theirs = (make_batch(user, array=BACKLOG) for user in (submitter, outsider))

    assert Counter(work.batch for work in lab.ask(host)) == {mine.pk: 2, theirs.pk: 2}


def test_idle_time_earns_at_most_a_weeks_credit(lab, submitter, outsider):
    host, day = lab.add_host(), 86400
    control.cancel(make_batch(outsider), actor=outsider)
    make_batch(submitter, array=BACKLOG)
    for _ in range(20):
        [work] = lab.ask(host)
        lab.wait(day)
        host.finish(work, elapsed_seconds=day)
    lab.ask(host)
    lab.regulate()

    make_batch(outsider)

    behind = quota.current(submitter.pk).clock - quota.current(outsider.pk).clock
    assert behind == pytest.approx(7 * day, rel=0.1)


def test_a_submitter_reorders_their_own_batches(lab, submitter):
    host = lab.add_host()
    first, second = (make_batch(submitter, array="1-100") for _ in range(2))
    before = host.take()

    control.put_first(second)

    assert [work.batch for work in before + host.take()] == [first.pk, second.pk]


def test_priority_takes_nothing_from_other_submitters(lab, submitter, outsider):
    host = lab.add_host(cpus=6)
    eager = make_batch(submitter, array=BACKLOG, priority=1_000_000)
    other = make_batch(outsider, array=BACKLOG)

    assert Counter(work.batch for work in lab.ask(host)) == {eager.pk: 3, other.pk: 3}


def test_a_groups_share_is_split_among_its_members_who_have_work(lab, submitter, outsider, admin):
    lab.add_host()
    group = Group.objects.create(name="lab")
    GroupShare.objects.create(group=group, share=4)
    group.user_set.add(submitter, outsider, admin)
    make_batch(submitter)
    make_batch(outsider)

    lab.regulate()

    assert [effective(user) for user in (submitter, outsider, admin)] == [3, 3, 1]


@pytest.mark.parametrize("given_by", ["owner", "group"])
def test_contributed_hosts_raise_a_share(lab, submitter, outsider, given_by):
    lab.add_host()
    giver = submitter if given_by == "owner" else submitter.groups.create(name="lab")
    Host.objects.filter(pk=lab.add_host().row.pk).update(**{given_by: giver})
    make_batch(submitter)
    make_batch(outsider)

    lab.regulate()

    assert (effective(submitter), effective(outsider)) == (2, 1)


def test_the_record_shows_entitled_against_received(lab, submitter, outsider):
    host = lab.add_host()
    make_batch(submitter, array=BACKLOG)
    make_batch(outsider, cpus=64)  # No host can run it, so it is entitled to nothing.
    lab.run(host, 2)
    make_batch(make_submitter("large", share=3), array=BACKLOG)
    lab.regulate()
    lab.run(host, 8)

    def totals(user):
        steps = shares.history(user, timezone.now(), step=timedelta(minutes=5), steps=12)
        return sum(step.entitled for step in steps), sum(step.received for step in steps)

    assert totals(submitter) == (pytest.approx(4 * 60), pytest.approx(4 * 60, abs=60))
    assert totals(outsider) == (0, 0)


def test_one_host_makes_room_for_a_wide_job_while_the_others_work_on(lab, submitter, outsider):
    small, large = lab.add_host(cpus=2), lab.add_host(cpus=4)
    make_batch(submitter, array=BACKLOG)
    (first, second), (other, *_) = lab.ask(small), lab.ask(large)
    wide = make_batch(outsider, cpus=2, runtime="1s")
    lab.regulate()

    small.finish(first)
    large.finish(other)
    assert (len(lab.ask(small)), len(lab.ask(large))) == (0, 1)
    small.finish(second)

    assert [work.batch for work in lab.ask(small)] == [wide.pk]


def test_a_guess_at_one_jobs_time_does_not_stall_its_batch(lab, submitter, outsider):
    frozen, good = lab.add_host(), lab.add_host()
    make_batch(submitter, array=BACKLOG, runtime="1s")
    unknown = make_batch(outsider, array="1-12")
    assert unknown.pk in [work.batch for work in frozen.take(2)]

    assert unknown.pk in [work.batch for work in good.take(20)]
