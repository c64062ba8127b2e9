"""How each kind of step gets its jobs."""

import pytest
from django.test import TestCase

from batchyard import wire
from scheduler.batches import control
from scheduler.dispatch import transfers
from scheduler.errors import NotFound
from scheduler.files.models import Blob
from scheduler.reasons import in_words
from scheduler.site.models import SiteSettings
from scheduler.steps import entries, feeding
from tests.batches.helpers import counts, used
from tests.factories import FakeHost, make_app, make_batch, settle
from tests.steps.helpers import BIG, inputs, leaving, make_step, standing

TABLE = ("runs.csv", b"name,alpha\nlow,007\nhigh,0.10\n")


def test_after_starts_no_job_until_the_earlier_batch_has_succeeded(submitter, host):
    first = make_batch(submitter, array="1-2")
    second = make_step(submitter, "after", first, array="1-3")
    one, two = host.take(10)

    host.finish(one)
    settle()
    assert host.take(10) == []
    assert standing(second) == ("step_waits", False)

    host.finish(two)
    settle()
    assert [job.batch for job in host.take(10)] == [second.pk] * 3


def test_from_gives_each_job_the_name_parameters_and_outputs_as_its_result_lands(submitter, host):
    first = make_batch(submitter, table=TABLE, params={"n": 5, "m": 1}, outputs=["fit/"])
    command = ["plot", "{alpha}", "{n}", "{m}", "{inputs}"]
    second = make_step(submitter, "from", first, command=command, params={"m": 2})
    low, high = host.take(10)

    with TestCase.captureOnCommitCallbacks(execute=True):  # No sweep is needed.
        host.finish(high, {"fit/a b.json": b"a", "fit/{n}": b"n"}, stdout=b"chatter")
    reply = host.sync(ahead=10)

    assert inputs(reply) == {"high": {"fit/a b.json": b"a", "fit/{n}": b"n"}}
    assert reply.work[0].command == ["plot", "0.10", "5", "2", "fit/a b.json", "fit/{n}"]
    host.finish(reply.work[0])
    assert standing(second) == ("step_follows", False)

    host.finish(low, {"fit/a b.json": b"b"})
    settle()
    assert [job.job for job in host.run_all()] == ["low"]
    second.refresh_from_db()
    assert second.has_succeeded
    assert second.total == 2


def test_gather_sees_every_result_in_an_order_that_does_not_depend_on_the_hosts(submitter, host):
    first = make_batch(submitter, jobs=[{"name": n} for n in ("10", "-x", "a b", "9")], outputs="o")
    make_step(submitter, "gather", first, command=["sh", "-c", "cat {inputs} >all", "{inputs}"])
    host.run_all(leaving("o"))
    settle()

    reply = host.sync(ahead=10)

    assert inputs(reply) == {"1": {"9/o": b"9", "10/o": b"10", "-x/o": b"-x", "a b/o": b"a b"}}
    line = "cat 9/o 10/o ./-x/o 'a b/o' >all"
    assert reply.work[0].command == ["sh", "-c", line, "9/o", "10/o", "./-x/o", "a b/o"]


def test_what_a_job_printed_is_its_result_if_its_batch_names_no_output(submitter, host):
    make_step(submitter, "gather", make_batch(submitter, array="1-2"))
    host.run_all(lambda job: {"stdout": b"42\n" * (job.job == "1"), "stderr": b"noise"})
    settle()

    assert inputs(host.sync(ahead=1)) == {"1": {"1/stdout.txt": b"42\n", "2/stdout.txt": b""}}


def test_a_log_that_was_cut_never_passes_for_a_result(submitter, host):
    SiteSettings.load()
    SiteSettings.objects.update(max_log_bytes=100)
    second = make_step(submitter, "from", make_batch(submitter))
    host.run_all(lambda job: {"stdout": wire.cut_notice(5000).ljust(100, b"x")})
    settle()

    assert "Job 1 printed more than is kept" in in_words(second.jobs.get(state="failed").reason)


def test_bytes_are_charged_once_and_reach_only_the_host_of_the_attempt(submitter, host):
    first = make_batch(submitter, array="1-2", outputs="o")
    host.run_all(lambda job: {"outputs": {"o": BIG + job.job.encode()}})
    before = used(submitter)
    make_step(submitter, "from", first)
    [mine], [theirs] = host.take(), (other := FakeHost("other")).take()

    content = transfers.input_of(host.row, mine.attempt, mine.files[0].sha256)

    assert b"".join(content.chunks()) == BIG + b"1"
    assert (used(submitter), Blob.objects.count()) == (before, 2)
    for asker, job in ((host, theirs), (other, mine)):
        with pytest.raises(NotFound):
            transfers.input_of(asker.row, mine.attempt, job.files[0].sha256)


def test_a_long_batch_is_taken_in_portions_and_a_crash_repeats_no_job(submitter, host, monkeypatch):
    monkeypatch.setattr(feeding, "CHUNK", 2)
    first = make_batch(submitter, array="1-5", outputs="out.txt")
    host.run_all(leaving())
    second = make_batch(submitter, **{"from": first.pk})

    with pytest.raises(StopIteration):
        feeding.advance(second, renew=iter([None]).__next__)
    assert counts(second) == {"waiting": 2}
    settle(second)

    assert sorted(second.jobs.values_list("name", flat=True)) == list("12345")
    assert second.closed


def test_a_result_that_does_not_fit_fails_its_job_alone_and_for_good(submitter, host):
    first = make_batch(submitter, array="1-2", outputs="*.py")
    second = make_step(submitter, "from", first, files=[("2.py", b"mine")])
    host.run_all(lambda job: {"outputs": {f"{job.job}.py": b"theirs"}})
    settle()

    assert [job.job for job in host.run_all()] == ["1"]
    assert "would be called “2.py”" in in_words(second.jobs.get(name="2").reason)
    assert control.retry(second, actor=submitter) == 0


def test_a_gather_whose_globs_pass_the_limit_fails_with_it(submitter, host, monkeypatch):
    monkeypatch.setattr(entries, "MAX_FILES_PER_JOB", 3)
    second = make_step(submitter, "gather", make_batch(submitter, array="1-2", outputs="*"))
    host.run_all(lambda job: {"outputs": {"a": b"", "b": b""}})
    settle()

    assert "more than 3 files" in in_words(second.jobs.get(state="failed").reason)


def test_an_app_gets_the_lone_output_for_its_file_and_its_hook_can_read_it(
    submitter, host, tmp_path
):
    toml = """
        name = "size"
        command = ["echo", "{data}", "{length}"]
        [params.data]
        type = "file"
    """
    hooks = """
        def prepare_job(job):
            job.params["length"] = len(job.files["data"].read_bytes())
    """
    make_app(tmp_path, toml, hooks=hooks)
    make_step(submitter, "from", make_batch(submitter, outputs="o"), app="size")
    host.run_all(lambda job: {"outputs": {"o": BIG}})
    settle()
    settle()

    assert [job.command for job in host.take()] == [["echo", "o", str(len(BIG))]]
