import msgspec
import pytest

from batchyard import wire
from batchyard.wire import Outcome
from scheduler.batches import control, deleting
from scheduler.dispatch.models import CheckpointFile
from scheduler.dispatch.outcomes import MAX_LOSSES
from scheduler.errors import Refusal
from scheduler.reasons import in_words
from scheduler.site import invariants
from scheduler.site.models import SiteSettings
from tests.batches.helpers import counts, used
from tests.dispatch.checkpointing import files_of, lose, restored, save, stop
from tests.dispatch.test_http import BIG, BIG_HASH, call, get, put
from tests.factories import FakeHost, make_app, make_batch, output_file, settle


@pytest.fixture
def batch(submitter):
    keys = {"array": "7", "reach": "foreign"}
    return make_batch(submitter, resumable=["state", "big*", "n-{index}/"], **keys)


@pytest.fixture
def host(site):
    return FakeHost(runners=["plain"])


@pytest.fixture
def other(site):
    return FakeHost("other")


def post(host, work, *files):
    body = msgspec.json.encode(wire.Checkpoint(list(files)))
    return call(host.credential, "POST", f"attempts/{work.attempt}/checkpoint/", body)


def test_a_checkpoint_goes_from_one_host_to_the_next_over_http(batch, host, other, submitter):
    [work] = host.take()
    small = output_file("n-7/a", b"1", "checkpoint")
    big = wire.OutputFile(wire.FileKind.CHECKPOINT, "big", BIG_HASH, len(BIG), executable=True)

    early = post(host, work, small, big)
    assert put(host, work, "kind=checkpoint&name=big").status_code == 204
    assert post(host, work, small, big).status_code == 204
    stop(host, work)
    late = post(host, work, small)
    [next_work] = other.take()

    assert (early.status_code, early.json()["code"]) == (409, "missing_file")
    assert (late.status_code, late.json()["code"]) == (409, "not_running")
    assert (work.resuming.patterns, work.resuming.every_seconds) == (["state", "big*", "n-7/"], 600)
    assert next_work.resuming.files[0] == wire.InputFile("big", BIG_HASH, len(BIG), True)
    assert restored(other, next_work) == {"big": BIG, "n-7/a": b"1"}
    assert get(host, next_work).status_code == 404
    assert used(submitter) == len(BIG) + 1


def test_a_checkpoint_is_replaced_whole_or_not_at_all(batch, host, other, submitter):
    [work] = host.take()
    save(host, work, state=b"1", big=BIG, big2=b"old")
    unchanged = wire.OutputFile(wire.FileKind.CHECKPOINT, "big", BIG_HASH, len(BIG))
    assert post(host, work, output_file("state", b"2"), unchanged).status_code == 204

    files_of(host, work, {"big": BIG * 2})  # The host dies before it has sent the rest.
    lose(host)

    assert restored(other, other.take()[0]) == {"state": b"2", "big": BIG}
    assert used(submitter) == len(BIG) + 1


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ([output_file("secret", b"x")], "bad_name"),
        ([output_file("n-7/../x", b"x")], "bad_name"),
        ([output_file("big1", b"x" * 60), output_file("big2", b"y" * 60)], "too_large"),
        ([output_file(f"big{n}", b"") for n in range(wire.MAX_CHECKPOINT_FILES + 1)], "too_large"),
        ([msgspec.structs.replace(output_file("state", b"2"), data=b"3")], "checksum_mismatch"),
    ],
)
def test_a_bad_checkpoint_is_refused_and_the_last_is_kept(batch, host, files, code):
    SiteSettings.objects.update_or_create(pk=1, defaults={"max_output_bytes": 100})
    [work] = host.take()
    save(host, work, state=b"1")

    assert post(host, work, *files).json()["code"] == code
    stop(host, work)
    assert restored(host, host.take()[0]) == {"state": b"1"}


def test_files_sent_ahead_are_bounded_and_only_for_resumable_jobs(batch, host, submitter):
    SiteSettings.objects.update_or_create(pk=1, defaults={"max_output_bytes": len(BIG) + 1})
    make_batch(submitter)
    work, plain = sorted(host.take(2), key=lambda each: each.batch)

    answers = [put(host, work, f"kind=checkpoint&name={name}") for name in ("big", "big", "big2")]

    assert [answer.status_code for answer in answers] == [204, 204, 413]
    assert put(host, plain, "kind=checkpoint&name=big").status_code == 400
    assert plain.resuming is None


@pytest.mark.parametrize(("seconds", "said"), [(0, "stopped."), (90, "stopped after")])
def test_a_stopped_attempt_gives_its_time_only_if_that_is_known(batch, host, seconds, said):
    [work] = host.take()
    save(host, work, state=b"1")

    host.finish(work, outcome=Outcome.INTERRUPTED, exit_code=None, elapsed_seconds=seconds)

    assert said in in_words(batch.jobs.get().attempts.get().reason)


@pytest.mark.parametrize("outcome", [Outcome.INTERRUPTED, Outcome.OVER_TIME, None])
def test_a_job_that_keeps_saving_may_move_any_number_of_times(batch, host, outcome):
    for step in range(MAX_LOSSES + 2):
        [work] = host.take()
        assert restored(host, work) == ({"state": b"%d" % (step - 1)} if step else {})
        if outcome:
            stop(host, work, outcome, state=b"%d" % step)
        else:
            save(host, work, state=b"%d" % step)
            lose(host)
            host.held.clear()

    assert counts(batch) == {"waiting": 1}
    assert batch.jobs.get().losses == 0


def test_only_losses_since_the_last_checkpoint_count_against_a_job(batch, host):
    for step in range(2):
        for _ in range(MAX_LOSSES - 1):
            stop(host, host.take()[0])
        stop(host, host.take()[0], state=b"%d" % step)

    assert counts(batch) == {"waiting": 1}


def test_an_attempt_whose_checkpoint_is_replaced_as_it_fetches_it_is_sent_again(batch, host, other):
    [first] = host.take()
    save(host, first, big=BIG)
    lose(host)
    [second] = other.take()
    save(host, first, big=b"newer")

    assert get(other, second).status_code == 404
    other.held.clear()  # As an agent does with an attempt that the server denies.
    [again] = other.sync().work

    assert (again.attempt, restored(other, again)) == (second.attempt, {"big": b"newer"})
    assert (batch.jobs.get().losses, other.row.record.reliability) == (0, 1)


def test_a_checkpoint_that_led_to_an_invalid_result_is_dropped(submitter, host, other, tmp_path):
    toml = 'name = "sums"\ncommand = ["sum"]\nresumable = ["state"]'
    make_app(tmp_path, toml, hooks="def validate(result): return False")
    batch = make_batch(submitter, app="sums")
    [work] = host.take()
    save(host, work, state=b"wrong")

    host.finish(work)
    settle(batch)

    assert (restored(other, other.take()[0]), used(submitter)) == ({}, 0)


def test_a_checkpoint_that_has_not_changed_is_no_progress(batch, host):
    stop(host, host.take()[0], state=b"1")

    stop(host, host.take()[0], state=b"1")
    assert batch.jobs.get().losses == 1
    stop(host, host.take()[0], Outcome.OVER_TIME, state=b"1")

    assert counts(batch) == {"held": 1}
    assert "no new checkpoint" in in_words(batch.jobs.get().reason)


def test_a_report_waits_for_its_checkpoint_but_not_for_a_bad_one(batch, host):
    [work] = host.take()
    unsent = wire.OutputFile(wire.FileKind.CHECKPOINT, "big", BIG_HASH, len(BIG))

    reply = host.sync([wire.Report(work.attempt, Outcome.OVER_TIME, files=[unsent])])
    assert reply.incomplete == [work.attempt]
    assert stop(host, work, Outcome.OVER_TIME, secret=b"x").accepted == [work.attempt]

    assert "could not be saved: “secret”" in in_words(batch.jobs.get().reason)


def test_an_attempt_that_comes_back_cannot_roll_the_checkpoint_back(batch, host, other):
    [old] = host.take()
    save(host, old, state=b"1")
    lose(host)
    [new] = other.take()
    save(other, new, state=b"5")

    with pytest.raises(Refusal) as refused:
        save(host, old, state=b"2")
    stop(host, old, Outcome.OVER_TIME, state=b"3")
    stop(other, new)

    assert refused.value.code == "stale_checkpoint"
    assert restored(host, host.take()[0]) == {"state": b"5"}


def test_nor_can_a_later_attempt_that_started_from_an_earlier_checkpoint(batch, host, other):
    [first] = host.take()
    lose(host)
    [second] = other.take()
    save(host, first, state=b"9")

    stop(host, first)
    stop(other, second, Outcome.OVER_TIME, state=b"1")

    assert restored(other, other.take()[0]) == {"state": b"9"}


def test_what_a_foreign_host_saved_reaches_only_foreign_hosts(batch, host):
    stranger, campus = FakeHost("stranger", "foreign"), FakeHost("campus", "campus")
    stop(stranger, stranger.take()[0], state=b"theirs")
    [work] = stranger.take()
    assert restored(stranger, work) == {"state": b"theirs"}
    stop(stranger, work)

    [work] = campus.take()
    assert restored(campus, work) == {}
    stop(campus, work, state=b"ours")
    [work] = stranger.take()
    assert restored(stranger, work) == {"state": b"ours"}
    stop(stranger, work, state=b"theirs again")

    assert restored(host, host.take()[0]) == {"state": b"ours"}


@pytest.mark.parametrize("end", ["succeed", "cancel", "cancel_job", "delete"])
def test_a_checkpoint_is_freed_with_its_job(batch, host, submitter, end):
    [work] = host.take()
    save(host, work, state=b"1", big=BIG)
    files_of(host, work, {"big2": BIG})

    match end:
        case "succeed":
            host.finish(work)
        case "cancel":
            control.cancel(batch, actor=submitter)
        case "cancel_job":
            control.cancel_jobs(batch, [0], actor=submitter)
        case "delete":
            deleting.delete(batch)
            deleting.purge(batch)

    assert (used(submitter), CheckpointFile.objects.count()) == (0, 0)


def test_a_retry_goes_on_from_the_checkpoint(batch, host, submitter):
    stop(host, host.take()[0], state=b"1")
    host.run_all(lambda _: {"exit_code": 1})

    control.retry(batch, actor=submitter)

    assert restored(host, host.take()[0]) == {"state": b"1"}


@pytest.mark.breaks_invariants
def test_verify_notices_a_checkpoint_that_is_not_whole(batch, host):
    save(host, host.take()[0], state=b"1", big=b"")

    CheckpointFile.objects.filter(name="big").delete()

    assert invariants.violations() == [f"Batch {batch.pk}: The checkpoint of job 7 is not whole."]
