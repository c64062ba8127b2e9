from datetime import timedelta

import pytest
from django.utils import timezone

from batchyard import wire
from scheduler.batches import control, deleting, jobs, trials
from scheduler.batches.models import Batch
from scheduler.dispatch import silence
from scheduler.hosts.models import Host
from scheduler.packages import results
from scheduler.regulation import passes
from scheduler.submitters import quota
from scheduler.trust import credit, openings
from tests.boinc.running import OUTPUT_TEMPLATE, Computer, send
from tests.factories import FakeHost, make_app, make_batch, settle
from tests.pages.reading import words
from tests.trust.steps import answer, kept, reasons, sibling_of, states


def test_three_liars_among_twenty_hosts_get_no_result_accepted(submit):
    batch = submit(20, 'quorum = 2\nreach = "foreign"')
    pool = {
        FakeHost(f"host-{n}", "foreign"): b"lie %d" % n if n in (0, 1, 7) else b"right"
        for n in range(20)
    }

    while work := {host: taken for host in pool if (taken := host.take(2))}:
        for host, taken in work.items():
            host.sync(host.report(each, {"out": pool[host]}) for each in taken)

    batch.refresh_from_db()
    assert (batch.state, kept(batch)) == ("finished", [b"right"] * 20)
    credited = dict(credit.annotated(Host.objects.all()).values_list("pk", "jobs_done"))
    assert sum(credited.values()) == 40
    for liar in (host.row for host, data in pool.items() if data != b"right"):
        assert set(liar.attempts.values_list("state", flat=True)) == {"disagreed"}
        assert credited[liar.pk] == 0


@pytest.mark.parametrize(
    ("terms", "keys", "count"),
    [("", {}, 0), ('reach = "foreign"', {}, 1), ("", {"reach": "foreign"}, 1)],
)
def test_foreign_host_gets_only_work_that_is_opened_to_it(submit, terms, keys, count):
    submit(1, terms, **keys)
    assert len(FakeHost(pool="foreign").take()) == count


def test_job_goes_to_as_many_owners_as_its_quorum(submit, hosts):
    submit()
    assert [len(host.take(5)) for host in hosts] == [1, 1, 0]


def test_job_without_copies_gathers_its_quorum_in_turn(submit, hosts):
    batch = submit(copies=False)
    [work] = hosts[0].take()
    assert not hosts[1].take()

    hosts[0].finish(work, {"out": b"right"})
    answer(hosts[1])
    assert states(batch) == ["accepted", "agreed"]


@pytest.mark.parametrize("tie", ["token", "account"])
def test_hosts_of_one_owner_never_confirm_each_other(submit, host, outsider, tie):
    other = sibling_of(host) if tie == "token" else FakeHost("other")
    if tie == "account":
        Host.objects.update(owner=outsider)
        host.row.owner = other.row.owner = outsider
    batch = submit()

    [work] = host.take()
    assert not other.take()
    host.finish(work, {"out": b"right"})
    assert not other.take()
    assert reasons(batch) == ("too_few_owners", "job_awaits_owner")

    answer(FakeHost("stranger"))
    assert states(batch) == ["accepted", "agreed"]


def test_owner_gets_no_second_vote_from_a_host_that_comes_back(submit, host):
    batch, sibling = submit(), sibling_of(host)
    [first] = host.take()
    silence.give_up_on(Host.objects.filter(pk=host.row.pk), timezone.now())
    answer(sibling)

    host.finish(first, {"out": b"right"})
    assert states(batch) == ["reported", "reported"]
    answer(FakeHost("stranger"))
    assert states(batch) == ["accepted", "agreed", "agreed"]


def test_disagreement_brings_a_further_copy_and_only_one_result_is_charged(submit, hosts):
    batch, right = submit(), b"r" * wire.INLINE_BYTES
    answer(hosts[0], b"w" * wire.INLINE_BYTES)
    answer(hosts[1], right)
    assert not hosts[0].take()

    answer(hosts[2], right)
    assert (states(batch), kept(batch)) == (["disagreed", "accepted", "agreed"], [right])
    assert quota.current(batch.submitter_id).stored_bytes == len(right)


@pytest.mark.parametrize(
    ("first", "second", "match"),
    [
        ({"stdout": b"4"}, {"stdout": b"5"}, False),
        ({"stdout": b"4", "stderr": b"1 s"}, {"stdout": b"4", "stderr": b"2 s"}, True),
        ({"outputs": {"a": b"4"}, "stdout": b"1 s"}, {"outputs": {"a": b"4"}}, True),
        ({"outputs": {"a": b"4"}}, {"outputs": {"b": b"4"}}, False),
        ({"outputs": {"a": b"4"}}, {"outputs": {"a": b"4", "b": b""}}, False),
    ],
)
def test_outputs_are_compared_or_else_what_was_printed(submit, hosts, first, second, match):
    batch = submit(outputs=["a/", "b/"])
    for host, result in zip(hosts, (first, second), strict=False):
        host.finish(*host.take(), **result)
    assert ("accepted" in states(batch)) == match


def test_results_that_differ_with_no_owner_left_are_explained(submit, client, monkeypatch):
    monkeypatch.setattr(jobs, "WINDOW", 2)
    monkeypatch.setattr(openings, "MAX_LEAD", 4)
    batch = submit(100)
    for host in [FakeHost("a"), FakeHost("b")] * 2:
        host.run_all(lambda work, name=host.row.name: {"outputs": {"out": name.encode()}})

    assert len(kept(batch)) <= 2 * (4 + 2 * 2)
    assert reasons(batch) == ("results_differ", "job_results_differ")
    passes.run(timezone.now())
    assert Batch.objects.get().eta is None
    FakeHost("c")
    passes.run(timezone.now())
    assert Batch.objects.get().eta
    client.force_login(batch.submitter)
    assert "2 matching results" in words(client.get(batch.get_absolute_url()))
    assert "have not been accepted" in words(client.get(f"{batch.get_absolute_url()}jobs/0/"))


def test_job_whose_results_never_agree_fails_and_a_retry_starts_afresh(submit, submitter):
    batch, pool = submit(), [FakeHost(f"host-{n}") for n in range(6)]
    for host in pool:
        answer(host, host.row.name.encode())
    job = batch.jobs.get()
    assert (job.state, job.reason["code"], len(kept(batch))) == ("failed", "no_agreement", 6)
    assert not any(results.delivered([job]).values())
    control.cancel_jobs(batch, [0], actor=submitter)  # It has ended, so it is left alone.
    assert len(kept(batch)) == 6

    control.retry(batch, actor=submitter)
    answer(pool[0])
    answer(pool[1])
    assert (batch.jobs.get().state, kept(batch)) == ("succeeded", [b"right"])


@pytest.mark.parametrize("end", [{"exit_code": 1}, {"outcome": wire.Outcome.OUTPUT_TOO_LARGE}])
def test_one_hosts_failure_is_replaced_while_the_other_runs(submit, hosts, end):
    batch = submit()
    [first], [second] = hosts[0].take(), hosts[1].take()
    hosts[0].finish(first, **end)
    assert not hosts[0].take()

    answer(hosts[2])
    hosts[1].finish(second, {"out": b"right"})
    assert states(batch) == ["failed", "accepted", "agreed"]


@pytest.mark.parametrize("end", [{"exit_code": 1}, {"outcome": wire.Outcome.HOST_ERROR}])
def test_job_that_fails_for_one_owner_is_left_to_another(submit, hosts, end):
    batch = submit()
    answer(hosts[0])
    answer(hosts[1], **end)
    assert not sibling_of(hosts[1]).take()

    answer(hosts[2])
    assert batch.jobs.get().state == "succeeded"


def test_owner_tries_again_if_the_other_does_not_come(submit, hosts):
    submit()
    answer(hosts[0])
    answer(hosts[1], exit_code=1)
    sibling, later = sibling_of(hosts[1]), timezone.now() + timedelta(seconds=601)
    Host.objects.update(last_seen=later)
    assert sibling.take(now=later)


def test_owner_tries_again_at_once_if_no_other_could_vote(submit, host):
    submit(cpus=2)
    answer(voter := FakeHost("voter"))
    sibling_of(voter)
    FakeHost("too-small", cpus=1)
    answer(host, exit_code=1)
    assert sibling_of(host).take()


def test_failed_host_tries_again_at_once_if_the_quorum_needs_it(submit, host):
    batch = submit()
    answer(FakeHost("other"))
    answer(host, exit_code=1)
    answer(host)
    assert states(batch) == ["accepted", "failed", "agreed"]


@pytest.mark.parametrize(
    ("extra", "out", "verdict"), [(b"2", b"1", "agreed"), (b"1", b"2", "reported")]
)
def test_boinc_clients_are_compared_as_their_template_says(
    submitter, tmp_path, extra, out, verdict
):
    toml = """
    name = "native"
    boinc_api = true
    quorum = 2
    output_template = "outputs"
    platforms.x86_64-pc-linux-gnu = { command = ["./main"], files = ["main"] }
    """
    template = OUTPUT_TEMPLATE.replace("<optional/>", "<no_validate/>")
    make_app(tmp_path, toml, main="ELF", outputs=template)
    batch = make_batch(submitter, app="native")

    for computer, files in ((Computer("a"), (b"1", b"1")), (Computer("b"), (out, extra))):
        [task] = computer.take()
        assert list(map(send, task.uploads, files)) == [0, 0]
        computer.report(task.finished(sent=[0, 1]))
    assert states(batch)[1] == verdict


def test_lost_host_is_replaced_and_a_result_outlives_its_host(submit, hosts):
    batch = submit()
    answer(hosts[0])
    hosts[1].take()
    silence.give_up_on(Host.objects.exclude(pk=hosts[2].row.pk), timezone.now())

    answer(hosts[2])
    assert states(batch) == ["accepted", "lost", "agreed"]


def test_straggler_is_copied_to_a_further_owner_only(submit, hosts):
    batch, sibling = submit(), sibling_of(hosts[0])
    answer(hosts[0])
    hosts[1].take()
    later = timezone.now() + timedelta(days=30)
    Host.objects.exclude(name="b").update(last_seen=later)
    passes.run(later)

    assert not hosts[0].take(now=later) + sibling.take(now=later)
    answer(hosts[2], now=later)
    assert states(batch) == ["accepted", "cancelled", "agreed"]


def test_paused_batch_starts_no_further_copy(submit, submitter, hosts):
    batch = submit()
    hosts[0].take()
    control.pause(batch, actor=submitter)
    assert not hosts[1].take()
    control.resume(batch, actor=submitter)
    assert hosts[1].take()


@pytest.mark.parametrize(
    "stop",
    [
        lambda batch: control.cancel(batch, actor=None),
        lambda batch: control.cancel_jobs(batch, [0], actor=batch.submitter),
        deleting.delete,
    ],
)
def test_stopping_a_job_frees_its_unconfirmed_results(submit, hosts, stop):
    batch = submit()
    answer(hosts[0])
    [work] = hosts[1].take()
    stop(batch)

    assert hosts[1].finish(work, {"out": b"right"}).refused == [work.attempt]
    assert not hosts[2].take()
    assert quota.current(batch.submitter_id).stored_bytes == 0


def test_trial_needs_its_quorum_and_projects_every_copy(submit, hosts):
    batch = submit(10, trial=2)
    assert [len(host.run_all()) for host in hosts] == [2, 2, 0]
    settle(batch)
    assert (batch.reason["code"], batch.succeeded) == ("trial_passed", 2)
    assert trials.report(batch).projection.cpu_seconds == 1.5 * 10 * 2


def test_homogeneous_job_stays_in_its_class_until_it_has_waited(submit, host):
    batch = submit(1, "quorum = 2\nhomogeneous = true")
    macs = [FakeHost(name, platform="arm64-apple-darwin") for name in ("mac-1", "mac-2")]
    [work] = host.take()
    assert not macs[0].take()
    host.finish(work, {"out": b"1.0"})
    assert not macs[0].take()
    assert reasons(batch) == ("jobs_await_class", "job_awaits_class")

    later = timezone.now() + timedelta(seconds=3601)
    answer(macs[0], b"1.0", now=later)
    assert not FakeHost("linux-2").take(now=later)
    answer(macs[1], b"1.0", now=later)
    assert states(batch) == ["cancelled", "accepted", "agreed"]
