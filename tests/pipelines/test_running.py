"""A pipeline's runs and saves, and what faults do to them."""

import io
import zipfile
from datetime import timedelta

import pytest

from batchyard import wire
from batchyard.stages import Flow, Mark, Meter, Passed, Status, subject
from scheduler.batches import control, deleting, retention
from scheduler.batches.models import Batch
from scheduler.batches.waiting import Explainer
from scheduler.dispatch import silence, transfers
from scheduler.errors import Conflict, Refusal
from scheduler.packages import daily, zips
from scheduler.pipelines import gangs, meters, statuses
from scheduler.pipelines.graph import Edge, Graph, Stage
from scheduler.pipelines.models import Pipeline
from scheduler.pipelines.reading import PipelineReport
from scheduler.reasons import in_words
from scheduler.rounds import closing
from scheduler.site import invariants
from scheduler.site.backups import restoring
from scheduler.site.models import SiteSettings
from scheduler.submitters import quota
from tests import factories
from tests.pipelines.rigs import Rig, history, hosts_of, lines, make_pipeline, printed, state

ENDLESS = 10**9
FORK = [("read", "left"), ("read", "right")]


@pytest.fixture
def rig(site):
    return Rig(items=20).add("a", "b", "c")


def started(rig, submitter, *edges, **keys):
    batch = make_pipeline(submitter, *edges, **keys)
    rig.start(batch)
    return batch


def states(batch):
    return dict(batch.jobs.values_list("name", "state"))


def crash_right_once_left_has_succeeded(rig, batch):
    rig.pace = 100
    rig.until(lambda: state(batch).phase == "ending")
    rig.workers["left"].tell()
    rig.workers["left"].host.call()
    rig.workers["right"].host.reports.clear()
    rig.workers["right"].crash()


def crash_live(rig, name):
    rig.step()
    (source := rig.workers[name]).has_crashed = True
    rig.until(lambda: rig.workers.get(name) is not source)
    return source


def test_last_stages_output_is_the_batchs(rig, submitter):
    batch = make_pipeline(submitter)

    rig.finish(batch)

    assert batch.has_succeeded
    assert printed(batch) == lines(20)
    assert list(batch.jobs.order_by("sequence").values_list("name", flat=True)) == [
        *("record", "work", "read")
    ]
    assert state(batch).run == 1


def test_stage_is_told_its_streams_and_who_feeds_them(rig, submitter):
    batch = started(rig, submitter, read={"items": "sized"})

    read, work = rig.workers["read"], rig.workers["work"]
    assert work.part.inlets == [wire.Port("", (0,), wire.Framing.SIZED)]
    assert work.part.outlets == [wire.Port("", (1,))]
    assert (work.assignment.command, work.assignment.deadline_seconds) == (["cat"], None)
    [supply] = work.orders.supplies
    assert (supply.edge, supply.source.ip) == (0, read.host.peer.ip)
    grant = read.host.keyholder.check(supply.source.grant, work.host.peer.ip)
    assert grant.subject == subject(batch.pk, 1, 0)


def test_no_stage_starts_until_all_have_called_in(rig, submitter):
    batch = make_pipeline(submitter)
    rig.regulate()
    for host in rig.hosts.values():
        host.call()
    first, second, last = rig.workers.values()

    assert [first.send(Status()).run, second.send(Status()).run, state(batch).run] == [0, 0, 0]
    assert [last.send(Status()).run, first.send(Status()).run] == [1, 1]


def test_save_makes_a_part_of_each_stages_results(rig, submitter):
    batch = started(rig, submitter)
    rig.step(3)

    rig.save(batch)

    part = batch.jobs.get(index=3)
    assert (part.name, part.state, part.params) == (
        "record-000001",
        "succeeded",
        {"stage": "record"},
    )
    assert printed(batch) == lines(state(batch).stations.get(number=0).marks[0].items)
    rig.finish(batch)
    assert printed(batch) == lines(20)
    assert (batch.total, batch.succeeded) == (5, 5)
    assert not batch.jobs.get(name="record").accepted.outputs.filter(size__gt=0).exists()


def test_daily_package_of_a_running_pipeline_has_its_parts(rig, submitter):
    batch = started(rig, submitter)
    rig.step(2)
    rig.save(batch)

    daily.run(rig.now)
    factories.settle()

    package = zipfile.ZipFile(io.BytesIO(b"".join(zips.of_package(batch.packages.get()))))
    [name] = (name for name in package.namelist() if "record-000001/" in name)
    assert package.read(name).decode().split() == printed(batch) != []


@pytest.mark.breaks_invariants
def test_verify_finds_a_part_of_a_save_that_was_never_committed(rig, submitter):
    batch = started(rig, submitter)
    rig.step(2)
    rig.save(batch)

    Pipeline.objects.update(saved=0)

    fault = f"Batch {batch.pk}: It has parts from a save that is not committed."
    assert invariants.violations() == [fault]


def test_outage_of_the_server_ends_no_run(rig, submitter):
    batch = started(rig, submitter)

    rig.wait(3600, heard=False)
    silence.sweep(rig.now)
    rig.finish(batch)

    assert (state(batch).run, printed(batch)) == (1, lines(20))


def test_lost_host_costs_only_the_unsaved_work(rig, submitter):
    batch = started(rig, submitter)
    rig.save(batch)
    rig.step(3)
    before = hosts_of(batch)
    rig.add("spare")

    rig.lose(before["work"])
    rig.finish(batch)

    assert printed(batch) == lines(20)
    assert hosts_of(batch) == before | {"work": "spare"}
    assert batch.jobs.get(name="read").attempts.count() == 1
    assert f"The stage “work” stopped on {before['work']}. The host went silent." in history(batch)
    assert any(line.startswith("Run 2 started from save 1") for line in history(batch))


def test_dead_host_is_left_before_its_lease_runs_out(rig, submitter):
    batch = started(rig, submitter)
    rig.add("spare")
    rig.workers["work"].host.die()
    rig.workers["record"].cut_off = [1]
    rig.step(2)

    rig.wait(16)
    rig.finish(batch)

    assert (printed(batch), hosts_of(batch)["work"]) == (lines(20), "spare")


def test_source_that_has_ended_is_not_repeated_beside_one_that_goes_on(rig, submitter):
    rig.items = {"short": 2, "long": 20}
    batch = started(rig, submitter, [("short", "record"), ("long", "record")])
    rig.until(lambda: rig.workers["short"].done)
    rig.save(batch)

    rig.workers["record"].crash()
    rig.finish(batch)

    assert sorted(printed(batch)) == sorted(lines(2, "short") + lines(20, "long"))


def test_stage_that_has_succeeded_is_left_out_of_the_next_run(rig, submitter):
    batch = started(rig, submitter, FORK)
    crash_right_once_left_has_succeeded(rig, batch)

    rig.start(batch)

    assert rig.workers["read"].orders.dropped == [0]
    rig.finish(batch)
    assert printed(batch, "left") == printed(batch, "right") == lines(20)


@pytest.mark.parametrize("save_every", ["10m", "never"])
def test_items_that_were_dealt_by_chance_are_saved_before_any_stage_succeeds(
    rig, submitter, save_every
):
    rig.items = 3
    rig.add("d", "e")
    edges = [("one", "deal"), ("two", "deal"), ("deal", "left"), ("deal", "right")]
    batch = make_pipeline(submitter, edges, save_every=save_every, deal={"deal": True})

    rig.until(lambda: state(batch).phase == "ending")

    saved = printed(batch, "left") + printed(batch, "right")
    assert sorted(saved) == lines(3, "one") + lines(3, "two")


def test_stage_that_keeps_crashing_fails_the_pipeline_and_a_retry_goes_on(rig, submitter):
    batch = started(rig, submitter)
    rig.save(batch)
    for _ in range(2):
        rig.workers["work"].crash()
        rig.start(batch)
    rig.workers["work"].crash()

    rig.finish(batch)

    assert (batch.failed, batch.jobs.get(name="work").error_line) == (3, "ValueError: bad frame")
    assert "“work” failed" in in_words(batch.jobs.get(name="read").reason)
    assert "ValueError: bad frame" in history(batch)[-2]
    control.retry(batch, actor=submitter, memory_bytes=10**9)
    rig.finish(batch)
    assert batch.has_succeeded
    assert printed(batch) == lines(20)
    memory = dict(batch.jobs.filter(index__lt=3).values_list("name", "cohort__memory_bytes"))
    assert memory == {"read": 0, "work": 10**9, "record": 0}


def test_save_gives_a_stage_its_tries_back(rig, submitter):
    rig.items = ENDLESS
    batch = started(rig, submitter)

    for _ in range(3):
        rig.workers["work"].crash()
        rig.start(batch)
        rig.save(batch)

    assert states(batch)["work"] == "running"
    assert all(host.row.record.strikes == 0 for host in rig.hosts.values())


def test_stage_over_its_memory_holds_the_pipeline_until_a_retry(rig, submitter):
    batch = started(rig, submitter, work={"memory": "1GB"})
    rig.workers["work"].report(outcome=wire.Outcome.OVER_MEMORY, exit_code=None)

    rig.step(3)

    batch.refresh_from_db()
    assert (batch.state, batch.reason["code"], rig.workers) == ("paused", "stage_held", {})
    control.retry(batch, actor=submitter, memory_bytes=2 * 10**9)
    rig.finish(batch)
    assert printed(batch) == lines(20)


@pytest.mark.parametrize(("has_saved", "then"), [(True, "running"), (False, "held")])
def test_stage_at_its_time_limit_moves_on_if_it_has_saved(rig, submitter, has_saved, then):
    batch = started(rig, submitter)
    if has_saved:
        rig.save(batch)

    rig.workers["work"].report(outcome=wire.Outcome.OVER_TIME, exit_code=None)
    rig.step(4)

    assert states(batch)["work"] == then
    assert any("goes on from the last save" in line for line in history(batch)) == has_saved


def test_pause_saves_and_frees_the_hosts(rig, submitter):
    batch = started(rig, submitter)
    rig.step(3)

    control.pause(batch, actor=submitter)
    rig.until(lambda: not rig.workers)

    assert (state(batch).saved, len(printed(batch)) > 2) == (1, True)
    assert quota.current(submitter.pk).fresh_work > 0
    control.resume(batch, actor=submitter)
    rig.finish(batch)
    assert printed(batch) == lines(20)


def test_paused_pipeline_is_left_alone_until_a_stage_is_cancelled(
    rig, submitter, django_assert_num_queries
):
    batch = started(rig, submitter)
    control.pause(batch, actor=submitter)
    rig.until(lambda: not rig.workers)

    with django_assert_num_queries(1):
        rig.regulate()

    control.cancel_jobs(batch, [1], actor=submitter)
    rig.regulate()
    assert {states(batch)[name] for name in ("read", "work", "record")} == {"cancelled"}


def test_pipeline_without_saves_begins_anew_after_a_pause(rig, submitter):
    batch = started(rig, submitter, save_every="never")
    rig.step(3)

    control.pause(batch, actor=submitter)
    rig.until(lambda: not rig.workers)
    control.resume(batch, actor=submitter)
    rig.finish(batch)

    assert (printed(batch), batch.total) == (lines(20), 3)


def test_full_quota_holds_the_pipeline_and_loses_nothing(rig, submitter):
    batch = started(rig, submitter)
    room, submitter.quota_bytes = submitter.quota_bytes, 5
    submitter.save()
    rig.step(3)

    rig.save(batch)
    rig.until(lambda: not rig.workers)

    assert Explainer().reason(Batch.objects.get(pk=batch.pk))["code"] == "quota_full"
    submitter.quota_bytes = room
    submitter.save()
    rig.finish(batch)
    assert printed(batch) == lines(20)


def test_close_ends_an_endless_pipeline_with_all_that_it_has_given(rig, submitter):
    rig.items = ENDLESS
    batch = started(rig, submitter)
    rig.step(3)
    source = rig.workers["read"]

    for _ in range(2):
        closing.close(batch, actor=submitter)
    rig.finish(batch)

    assert batch.has_succeeded
    assert printed(batch) == lines(source.count) != []
    assert history(batch).count("Its sources were told to end.") == 1


def test_cancel_keeps_the_parts_and_delete_takes_all(rig, submitter):
    batch = started(rig, submitter)
    rig.step(2)
    rig.save(batch)

    control.cancel(batch, actor=submitter)
    rig.step(2)

    assert (states(batch)["record-000001"], rig.workers) == ("succeeded", {})
    deleting.delete(batch)
    deleting.purge(batch)
    assert (Batch.objects.count(), quota.current(submitter.pk).stored_bytes) == (0, 0)


def test_pipeline_expires_with_its_parts_but_only_once_it_has_ended(rig, submitter):
    SiteSettings.objects.update_or_create(pk=1, defaults={"retention_days": 2})
    batch = started(rig, submitter)
    rig.step(2)
    rig.save(batch)
    retention.enforce(rig.now + timedelta(days=9))
    rig.finish(batch)
    assert batch.expiry_warned_at is None

    for days in (2, 4):
        retention.enforce(rig.now + timedelta(days=days))
    deleting.purge(Batch.objects.get(purge_at__isnull=False))

    assert (Pipeline.objects.count(), quota.current(submitter.pk).stored_bytes) == (0, 0)


def test_cancelling_one_stage_cancels_the_rest(rig, submitter):
    batch = started(rig, submitter)

    control.cancel_jobs(batch, [1], actor=submitter)
    rig.finish(batch)

    assert set(states(batch).values()) == {"cancelled"}


def test_live_source_keeps_its_attempt_through_a_pause_between_runs(rig, submitter):
    batch = started(rig, submitter, read={"live": True})
    rig.workers["work"].crash()
    rig.workers["work"].host.call()

    control.pause(batch, actor=submitter)
    rig.step(3)

    assert list(rig.workers) == ["read"]


def test_live_source_whose_host_comes_back_goes_on_in_a_new_run(rig, submitter):
    batch = started(rig, submitter, read={"live": True, "host": "a"})
    rig.hosts["a"].is_up = False
    rig.wait(61)
    silence.give_up_on_silent_hosts(rig.now)
    rig.step(2)

    rig.hosts["a"].is_up = True
    rig.hosts["a"].call()
    rig.start(batch)

    assert batch.jobs.get(name="read").attempts.count() == 1
    assert not any("are lost" in line for line in history(batch))


def test_history_says_when_a_live_sources_items_are_lost(rig, submitter):
    batch = started(rig, submitter, read={"live": True})
    rig.add("spare")

    rig.lose(hosts_of(batch)["read"])
    rig.start(batch)

    assert sum("are lost" in line for line in history(batch)) == 1


def test_history_says_that_a_failed_pipeline_loses_a_live_sources_items(rig, submitter):
    batch = make_pipeline(submitter, read={"live": True})

    for _ in range(3):
        rig.start(batch)
        rig.workers["work"].crash()
    rig.finish(batch)
    assert sum("are lost" in line for line in history(batch)) == 1

    control.retry(batch, actor=submitter)
    rig.start(batch)
    assert sum("are lost" in line for line in history(batch)) == 1


def test_live_source_that_writes_a_broken_item_loses_none_before_it(rig, submitter):
    batch = started(rig, submitter, read={"live": True})

    rig.workers["read"].report(outcome=wire.Outcome.BAD_ITEMS, exit_code=None, detail="Too big.")
    rig.start(batch)

    assert state(batch).run == 2
    assert not any("are lost" in line for line in history(batch))


def test_broken_edge_names_its_hosts_and_the_pipeline_says_that_it_waits(rig, submitter):
    batch = started(rig, submitter)
    hosts = hosts_of(batch)
    assert Explainer().reason(Batch.objects.get(pk=batch.pk)) is None

    rig.workers["record"].cut_off = [1]
    rig.workers["record"].tell()

    assert f"“work” on {hosts['work']} to “record” on {hosts['record']}" in history(batch)[-1]
    assert Explainer().reason(Batch.objects.get(pk=batch.pk))["code"] == "pipeline_placing"
    rig.regulate()
    assert Explainer().reason(Batch.objects.get(pk=batch.pk))["code"] == "stages_get_ready"


def test_live_source_that_keeps_crashing_loses_no_item_and_still_fails(rig, submitter):
    batch = make_pipeline(submitter, read={"live": True})

    for _ in range(3):
        rig.start(batch)
        source = crash_live(rig, "read")
    rig.finish(batch)

    assert states(batch)["read"] == "failed"
    assert source.count >= 3
    assert printed(batch) == lines(source.count)
    assert not any("are lost" in line for line in history(batch))


def test_live_source_that_crashes_is_let_go_when_there_can_be_no_save(rig, submitter):
    batch = started(rig, submitter, FORK, read={"live": True})
    crash_right_once_left_has_succeeded(rig, batch)
    rig.pace = 0
    rig.start(batch)

    source = rig.workers["read"]

    assert not source.send(Status(source.run)).released
    assert source.send(Status(source.run, crashed=True)).released
    source.report()
    rig.start(batch)
    assert states(batch)["read"] == "running"
    assert sum("are lost" in line for line in history(batch)) == 1


def test_live_sources_that_crash_in_turn_give_each_other_no_tries_back(rig, submitter):
    edges, live = [("one", "record"), ("two", "record")], {"live": True}
    batch = make_pipeline(submitter, edges, one=live, two=live)

    for name in ("one", "two", "one", "two", "one"):
        rig.start(batch)
        crash_live(rig, name)
    rig.finish(batch)

    assert batch.jobs.get(name="one").failures == 3


def test_live_source_is_saved_and_stopped_before_its_time_limit(rig, submitter):
    batch = started(rig, submitter, read={"live": True, "time_limit": "100s"})

    rig.wait(91)
    rig.start(batch)

    assert state(batch).saved == 1
    assert not any("are lost" in line for line in history(batch))


def test_lost_attempt_does_not_come_back_beside_a_newer_one(rig, submitter):
    batch = started(rig, submitter)
    old = rig.workers["work"]
    rig.add("spare")
    old.host.is_up = False
    rig.wait(61)
    silence.give_up_on_silent_hosts(rig.now)
    rig.until(lambda: state(batch).run == 2)

    with pytest.raises(Conflict, match="no longer running"):
        statuses.take(old.host.row, old.assignment.attempt, Status(1), rig.now)
    assert old.host.call().stop == [old.assignment.attempt]


def test_stage_cannot_succeed_before_it_is_released(rig, submitter):
    batch = started(rig, submitter)

    rig.workers["read"].report()
    rig.finish(batch)

    assert printed(batch) == lines(20)
    assert any("before the pipeline was through" in line for line in history(batch))


def test_restored_pipeline_goes_on_from_the_backups_save(rig, submitter):
    """Its hosts have passed a save of which the backup knows nothing."""
    batch = started(rig, submitter)
    rig.step(2)
    rig.save(batch)
    rig.step(3)
    rig.workers["record"].lines.clear()

    restoring._forget_what_was_under_way()
    rig.finish(batch)

    assert printed(batch) == lines(20)


def test_faulty_pipeline_holds_up_no_other(rig, submitter, caplog):
    faulty, sound = make_pipeline(submitter), make_pipeline(submitter)
    Pipeline.objects.filter(batch=faulty).update(stored_breaks=["nonsense"])

    rig.regulate()

    assert state(sound).phase == "gathering"
    assert f"Regulating pipeline {faulty.pk} failed" in caplog.text
    caplog.clear()


@pytest.mark.parametrize(("seconds", "cpu_seconds"), [(5e-324, 1), (5, 5e-324)])
def test_absurd_meter_gives_no_infinite_figure(site, submitter, caplog, seconds, cpu_seconds):
    rig = Rig(pace=0).add("a", cpus=3)
    batch = started(rig, submitter)
    state(batch).stations.update(stored_readings={})
    flows = [Flow(0, 1, 1), Flow(1, 1, 1)]
    for worker in rig.workers.values():
        worker.send(Status(1, Meter(seconds, cpu_seconds, taken=flows[:1], given=flows)))

    rig.wait(4)
    rig.regulate()

    report = PipelineReport(Batch.objects.get(pk=batch.pk))
    assert {edge.rate for edge in report.edges} == {0.2 if seconds == 5 else None}
    assert (report.predicted_rate, caplog.text) == (None, "")


def test_costs_that_overflow_are_unknown():
    stages = [Stage(f"{number}", []) for number in range(30)]
    graph = Graph(stages, [Edge(number, number + 1) for number in range(29)])
    each = [Meter(1, 1, taken=[Flow(0, 1, 1)], given=[Flow(n, 2**50, 1)]) for n in range(30)]

    assert meters.costs(graph, each, [1] * 30) is None


class TestDelivery:
    BIG = b"x" * wire.INLINE_BYTES

    @pytest.fixture
    def batch(self, rig, submitter):
        batch = started(rig, submitter, record={"outputs": ["*.csv"]})
        rig.wait(600)
        rig.regulate()
        return batch

    def deliver(self, rig, *files, stage="record", marks=()):
        return rig.workers[stage].send(Status(1, passed=Passed(1, list(files), list(marks))))

    def commit(self, rig):
        for stage in ("read", "work"):
            self.deliver(rig, stage=stage, marks=[Mark(5)])

    def test_big_file_is_sent_first_and_a_repeat_is_harmless(self, rig, batch):
        worker, file = rig.workers["record"], factories.output_file("hits.csv", self.BIG)
        stale = factories.output_file("stale.csv", self.BIG)
        file.data = None
        with pytest.raises(Conflict, match="hits"):
            self.deliver(rig, file)

        for each in (file, stale):
            transfers.receive(worker.host.row, worker.assignment.attempt, each, [self.BIG])
        assert [self.deliver(rig, file).taken for _ in range(2)] == [1, 1]
        self.commit(rig)

        outputs = batch.jobs.get(name="record-000001").accepted.outputs
        assert list(outputs.values_list("name", "size")) == [("hits.csv", len(self.BIG))]

    @pytest.mark.parametrize("name", ["notes.txt", "../hits.csv"])
    def test_file_that_is_no_declared_output_is_refused(self, rig, batch, name):
        with pytest.raises(Refusal, match=name):
            self.deliver(rig, factories.output_file(name, b"1"))

        assert self.deliver(rig).taken == 1

    def test_save_is_not_committed_once_its_files_are_gone(self, rig, batch):
        host = rig.workers["record"].host
        self.deliver(rig, factories.output_file("hits.csv", b"1"))
        silence.give_up_on(type(host.row).objects.filter(pk=host.row.pk), rig.now)
        host.call()

        self.commit(rig)

        assert (state(batch).saved, state(batch).is_running) == (0, False)

    def test_what_was_printed_in_an_earlier_run_is_no_result(self, rig, batch):
        worker, file = rig.workers["record"], factories.output_file("", self.BIG, "stdout")
        rig.items, rig.workers["work"].cut_off = 0, [0]
        rig.start(batch)
        transfers.receive(worker.host.row, worker.assignment.attempt, file, [self.BIG])

        rig.finish(batch)

        assert printed(batch) == []


def test_stage_that_awaits_its_release_takes_no_lock(rig, submitter, monkeypatch):
    batch = started(rig, submitter)
    rig.pace = 100
    rig.until(lambda: state(batch).phase == "ending")
    monkeypatch.delattr(gangs, "locked")

    assert not rig.workers["read"].send(Status(1, done=True)).released


def test_status_with_only_a_meter_takes_few_queries(rig, submitter, django_assert_num_queries):
    started(rig, submitter)
    rig.wait(1)

    with django_assert_num_queries(4):
        rig.workers["work"].tell()


@pytest.mark.parametrize(
    ("kind", "made"), [("from", ["record-000001", "record-000002"]), ("gather", ["1"])]
)
def test_step_takes_the_parts_and_no_stage_without_results(rig, submitter, kind, made):
    batch = started(rig, submitter)
    step = factories.make_batch(submitter, **{kind: batch.pk}, cpus=64)
    rig.step(2)
    rig.save(batch)
    rig.finish(batch)

    factories.settle(step)

    jobs = step.jobs.order_by("index")
    assert [job.name for job in jobs] == made
    assert sum(len(job.files) for job in jobs) == 2
    assert step.closed


def test_pipeline_waits_for_the_batch_that_it_comes_after(rig, submitter):
    first = factories.make_batch(submitter, cpus=2)
    batch = make_pipeline(submitter, keys={"after": first.pk})
    rig.step(2)
    assert not rig.workers

    factories.FakeHost().run_all()
    factories.settle()
    rig.finish(batch)

    assert printed(batch) == lines(20)
