from datetime import timedelta

import pytest
from django.utils import timezone

from scheduler.batches import control, waiting
from scheduler.batches.models import Batch
from scheduler.dispatch.models import Attempt
from scheduler.errors import Conflict
from scheduler.hosts.models import Host
from scheduler.policy.learning import HostRecord, JobRecord
from scheduler.reasons import in_words
from tests.factories import make_app, make_batch

HOUR = 3600


def fresh(batch):
    return Batch.objects.get(pk=batch.pk)


def seconds_left(batch):
    return (fresh(batch).deadline - timezone.now()).total_seconds()


def set_host(host, **fields):
    for name, value in fields.items():
        setattr(host.row, name, value)
    host.row.save()
    return host


def test_a_deadline_follows_the_work_and_is_never_under_the_minimum(lab, submitter, outsider):
    lab.add_host(cpus=2)
    quick = make_batch(submitter, runtime="1s")
    long = make_batch(outsider, array="1-200", runtime="1h")

    lab.regulate()

    assert seconds_left(quick) == pytest.approx(600)
    assert 100 * HOUR <= seconds_left(long) <= 150 * HOUR


def test_a_deadline_that_has_passed_is_extended_with_the_reason(lab, submitter):
    lab.add_host()
    batch = make_batch(submitter, runtime="1s")
    lab.regulate()

    lab.wait(601)

    assert seconds_left(batch) > 0
    assert in_words(batch.events.last().reason).startswith("The deadline had passed")


def test_a_deadline_that_shuts_out_the_hosts_is_extended(lab, submitter):
    lab.add_host()
    batch = make_batch(submitter, runtime="1h")
    lab.regulate()

    lab.wait(seconds_left(batch) - 60)

    assert seconds_left(batch) >= HOUR
    assert batch.events.last().reason["code"] == "deadline_too_few_hosts"


def test_a_slow_host_skips_an_urgent_batch_for_one_that_it_can_finish(lab, submitter, outsider):
    fast, slow = lab.add_host(cpus=8), set_host(lab.add_host(), record=HostRecord(speed=0.05))
    make_batch(outsider, array="1-100000", runtime="1h")
    urgent = make_batch(submitter, array="1-2", runtime="1h")
    lab.regulate()

    assert lab.ask(slow)[0].batch != urgent.pk
    assert lab.ask(fast)[0].batch == urgent.pk


def test_a_somewhat_slow_host_does_not_idle_while_jobs_wait(lab, submitter):
    lab.add_host(cpus=8)
    slow = set_host(lab.add_host(), record=HostRecord(speed=0.4))
    make_batch(submitter, array="1-2", runtime="1h")
    lab.regulate()

    [work] = lab.ask(slow)

    assert work.deadline_seconds >= HOUR / 0.4


def test_owners_choose_apps_and_submitters(lab, submitter, outsider, tmp_path):
    app = make_app(tmp_path, 'name = "a"\ncommand = "a"')
    host = set_host(lab.add_host(cpus=8), only_apps=[app.pk], only_submitters=[submitter.pk])
    refused = [make_batch(submitter), make_batch(outsider, app="a")]
    wanted = make_batch(submitter, app="a")

    assert [work.batch for work in lab.ask(host)] == [wanted.pk]
    assert {waiting.Explainer().reason(batch)["code"] for batch in refused} == {"no_host_by_owner"}


def test_a_job_too_long_for_the_only_host_waits_and_says_so(lab, submitter):
    phone = set_host(lab.add_host(), longest_job_seconds=HOUR)
    batch = make_batch(submitter, runtime="5h")

    assert lab.ask(phone) == []
    assert waiting.Explainer().reason(batch)["code"] == "jobs_too_long"


def test_a_host_that_wants_long_jobs_prefers_them(lab, submitter):
    gpu = set_host(lab.add_host(), shortest_job_seconds=600)
    make_batch(submitter, runtime="1s")
    long = make_batch(submitter, array="1-50", runtime="1h")

    assert lab.ask(gpu)[0].batch == long.pk


def test_a_job_leaves_its_hosts_owner_their_slack(lab, submitter):
    host = set_host(lab.add_host(), min_slack_seconds=5 * HOUR)
    make_batch(submitter, runtime="1m")
    lab.regulate()

    assert lab.ask(host)[0].deadline_seconds >= 5 * HOUR + 60


def test_speed_is_learned_from_results(lab, submitter):
    usual, slow = lab.add_host(), lab.add_host()
    make_batch(submitter, array="1-1000")
    lab.run(usual, 4, lambda work: 10)

    for _ in range(4):
        lab.run(slow, 1, lambda work: 40)
        lab.run(usual, 1, lambda work: 10)

    speeds = [Host.objects.get(pk=host.row.pk).record.speed for host in (usual, slow)]
    assert speeds[0] / speeds[1] == pytest.approx(4, rel=0.15)


@pytest.mark.parametrize("hosts", [1, 2, 10])
def test_jobs_that_grow_along_their_batches_do_not_pass_for_slow_hosts(hosts):
    records = [HostRecord()] * hosts
    for _ in range(10):
        jobs = JobRecord()
        for seconds in range(1, 101):
            host = seconds % hosts
            records[host] = records[host].after_result(seconds, seconds, jobs, host)
            jobs = jobs.after(seconds * records[host].speed, seconds, host)

    assert all(0.8 < record.speed < 1.25 for record in records)


def test_a_guess_does_not_keep_a_batch_off_a_host_that_takes_only_short_jobs(lab, submitter):
    phone = set_host(lab.add_host(cpus=4), longest_job_seconds=60)
    make_batch(submitter, array="1-9")

    for work in lab.ask(phone):
        phone.finish(work)

    assert len(lab.ask(phone)) == 4


def test_progress_earns_time_up_to_a_cap_and_the_host_is_told(lab, submitter):
    host = lab.add_host()
    make_batch(submitter, runtime="1h")
    [work] = lab.ask(host)
    allowed = work.deadline_seconds

    lab.wait(HOUR)
    told = lab.report_progress(host, work, 0.5).deadlines[work.attempt]
    lab.wait(2 * HOUR)
    lab.report_progress(host, work, 0.51)

    assert told >= HOUR
    attempt = Attempt.objects.get()
    assert attempt.seconds_left(attempt.created_at) == pytest.approx(4 * allowed)


def test_a_stuck_attempt_earns_no_more_time(lab, submitter):
    host = lab.add_host()
    make_batch(submitter, runtime="1h")
    [work] = lab.ask(host)
    lab.wait(60)
    lab.report_progress(host, work, 0.5)

    lab.wait(HOUR)

    assert lab.report_progress(host, work, 0.5).deadlines == {}


def test_an_extension_by_hand_reaches_the_hosts_and_outlasts_the_regulator(lab, submitter):
    host = lab.add_host()
    batch = make_batch(submitter, array="1-2", runtime="1s")
    lab.regulate()
    [work] = lab.ask(host)

    control.extend(batch, timedelta(days=2), actor=submitter)
    lab.wait(10)

    assert seconds_left(batch) == pytest.approx(48 * HOUR + 590)
    assert host.sync().deadlines == {work.attempt: pytest.approx(48 * HOUR + 590)}


def test_a_batch_that_has_ended_has_no_deadline_to_extend(lab, submitter):
    batch = make_batch(submitter)
    lab.run(lab.add_host(), 1)

    with pytest.raises(Conflict):
        control.extend(batch, timedelta(days=1), actor=submitter)
    assert fresh(batch).deadline is None


def test_hosts_that_ran_a_batch_all_at_once_are_compared_when_it_ends(lab, submitter):
    hosts = [lab.add_host() for _ in range(5)]
    make_batch(submitter, array="1-5")
    held = [lab.ask(host)[0] for host in hosts]
    lab.wait(50)

    for host, work, seconds in zip(hosts, held, (10, 20, 20, 20, 40), strict=True):
        host.finish(work, elapsed_seconds=seconds)
    lab.regulate()
    lab.regulate()

    speeds = [Host.objects.get(pk=host.row.pk).record.speed for host in hosts]
    assert speeds == pytest.approx([1.7, 1, 1, 1, 0.58], rel=0.05)


def test_uptime_grows_with_heartbeats_and_starts_again_after_an_absence(lab):
    host = lab.add_host()

    lab.wait(30)
    lab.wait(30)
    assert Host.objects.get().facts.uptime == 60
    lab.wait(HOUR, silent=[host])
    host.sync()
    assert Host.objects.get().facts.uptime == 0


def test_an_impossible_elapsed_time_does_not_skew_the_comparison(lab, submitter):
    hosts = [lab.add_host() for _ in range(5)]
    make_batch(submitter, array="1-5")
    held = [lab.ask(host)[0] for host in hosts]
    lab.wait(50)

    for host, work, seconds in zip(hosts, held, (50, 50, 50, 50, 1e12), strict=True):
        host.finish(work, elapsed_seconds=seconds)
    lab.regulate()

    assert min(host.record.speed for host in Host.objects.all()) == pytest.approx(0.58, rel=0.05)
