import pytest

from batchyard import wire
from batchyard.wire import Outcome
from scheduler.batches import jobs
from scheduler.dispatch.fates import MAX_FAILURES
from scheduler.dispatch.models import Output
from scheduler.dispatch.outcomes import MAX_LOSSES
from scheduler.reasons import in_words
from scheduler.site.models import SiteSettings
from tests.batches.helpers import counts, used
from tests.factories import FakeHost, make_batch, output_file

BIG = b"x" * wire.INLINE_BYTES


def stored():
    return {str(output): output.open().read() for output in Output.objects.all()}


def only_job(batch):
    batch.refresh_from_db()
    return jobs.at(batch, 0)


def test_a_success_is_stored_and_charged(submitter, host):
    batch = make_batch(submitter)

    host.finish(host.take()[0], {"a/small": b"1", "big": BIG}, stdout=b"hi")

    assert stored() == {"a/small": b"1", "big": BIG, "stdout": b"hi"}
    assert used(submitter) == len(BIG) + 3
    assert (only_job(batch).last_attempt.elapsed_seconds, batch.state) == (1.5, "finished")


@pytest.mark.parametrize(
    ("fields", "tries", "words"),
    [
        ({"exit_code": 3}, MAX_FAILURES, "exited with status 3"),
        ({"exit_code": -9}, MAX_FAILURES, "killed by signal 9"),
        ({"exit_code": 2**40}, MAX_FAILURES, "exited with status"),
        ({"outcome": Outcome.NOT_STARTED, "detail": "no\0fit"}, MAX_FAILURES, "started: no"),
        ({"outcome": Outcome.OUTPUT_MISSING, "detail": "fit"}, MAX_FAILURES, "output “fit”"),
        ({"outcome": Outcome.OUTPUT_TOO_LARGE, "detail": "fit"}, 1, "“fit” takes the job past"),
        ({"outcome": Outcome.TOO_MANY_OUTPUTS}, 1, "more than 10000 output files"),
        ({"outcome": Outcome.BAD_OUTPUT_NAME, "detail": "a\\b"}, 1, "“a\\b” has a name"),
        ({"outcome": Outcome.HOST_ERROR}, MAX_LOSSES, "lost its host 10 times"),
        ({"outcome": Outcome.INTERRUPTED}, MAX_LOSSES, "lost its host 10 times"),
    ],
)
def test_a_job_fails_after_bounded_tries_and_keeps_only_logs(submitter, host, fields, tries, words):
    batch = make_batch(submitter)

    ran = host.run_all(lambda work: {"outputs": {"a": b"1", "b": BIG}, "stderr": b"!"} | fields)

    assert (len(ran), counts(batch)) == (tries, {"failed": 1})
    assert words in in_words(only_job(batch).reason)
    assert used(submitter) == tries


def test_losses_and_hand_backs_do_not_spend_a_jobs_tries(submitter, host):
    batch = make_batch(submitter)
    endings = iter(
        [{"exit_code": 1}] * (MAX_FAILURES - 1)
        + [{"outcome": Outcome.INTERRUPTED}] * (MAX_LOSSES - 1)
        + [{"outcome": Outcome.RETURNED}] * 2
        + [{}]
    )

    host.run_all(lambda work: next(endings))

    assert counts(batch) == {"succeeded": 1}
    assert len(only_job(batch).tries) == MAX_FAILURES + MAX_LOSSES - 1


def test_a_report_sent_twice_counts_once(submitter, host):
    batch = make_batch(submitter, array="1-2")
    good, bad = host.take(2)
    reports = [host.report(good, {"a": b"1"}), host.report(bad, exit_code=1, stderr=b"2")]

    replies = [host.sync(reports * 2), host.sync(reports)]

    assert all(set(reply.accepted) == {good.attempt, bad.attempt} for reply in replies)
    assert (used(submitter), batch.jobs.get(name="2").failures) == (2, 1)


def test_each_report_is_judged_alone(submitter, host):
    batch = make_batch(submitter, array="1-4")
    good, unsent, corrupt = host.take(3)
    [theirs] = FakeHost().take()
    reports = [host.report(work, {"a": b"1"}) for work in (good, unsent, corrupt, theirs)]
    reports[1].files[0].data = None
    reports[2].files[0].data = b"2"

    reply = host.sync([*reports, wire.Report("nonsense", Outcome.EXITED, 0)])

    assert reply.accepted == [good.attempt, corrupt.attempt]
    assert (reply.incomplete, reply.refused) == ([unsent.attempt], [theirs.attempt, "nonsense"])
    assert counts(batch) == {"succeeded": 1, "running": 2, "waiting": 1}
    assert "checksum" in in_words(jobs.named(batch, "3").last_attempt.reason)


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ([output_file("a", b"x" * 60), output_file("b", b"x" * 50)], "output_too_large"),
        ([wire.OutputFile(wire.FileKind.OUTPUT, "unsent", "0" * 64, 101)], "output_too_large"),
        ([output_file("../a", b"")], "bad_output_name"),
        ([output_file(str(n), b"") for n in range(10_001)], "too_many_outputs"),
    ],
)
def test_limits_on_outputs_hold_whatever_a_host_says(submitter, host, files, code):
    SiteSettings.objects.update_or_create(pk=1, defaults={"max_output_bytes": 100})
    batch = make_batch(submitter)

    host.sync([wire.Report(host.take()[0].attempt, Outcome.EXITED, 0, files=files)])

    assert (only_job(batch).state, only_job(batch).reason["code"]) == ("failed", code)
    assert stored() == {}


def test_the_report_has_the_last_word_on_what_was_uploaded(submitter, host):
    make_batch(submitter)
    [work] = host.take()
    host.report(work, {"replaced": BIG, "left-out": BIG})

    host.finish(work, {"replaced": b"new"})

    assert (stored(), used(submitter)) == ({"replaced": b"new"}, 3)
