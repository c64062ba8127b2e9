import textwrap

import pytest

from scheduler import tasks
from scheduler.batches import control, jobs
from scheduler.batches.waiting import Explainer
from scheduler.errors import DiskFull
from scheduler.reasons import in_words
from tests.batches.helpers import counts, file_names, set_quota, used
from tests.factories import make_app, make_batch, settle

TOML = """
name = "sim"
command = "sim {seed} {rate}"
params.rate = {type = "number", default = 0.10}
"""
SEED = "job.params['seed'] = job.params['index'] * 2\n"


@pytest.fixture
def submit(tmp_path, submitter):
    """Submit to an app whose prepare_job has this body."""

    def submit(body, toml="", array="1-3"):
        head = "import os, sys\nfrom batchyard.hooks import Reject\n"
        hooks = f"{head}def prepare_job(job):\n{textwrap.indent(body, '    ')}"
        make_app(tmp_path / "app", TOML + toml, hooks=hooks)
        return make_batch(submitter, app="sim", array=array)

    return submit


def writing(text):
    return f"(job.workdir / 'f').write_text({text})\njob.files['in.txt'] = job.workdir / 'f'\n"


def test_no_host_gets_a_job_before_the_hook_has_completed_it(submit, submitter, host):
    batch = submit(SEED + writing("job.name"), array="1-2")
    early = (host.take(), Explainer().reason(batch)["code"])

    settle()
    reply = host.sync(ahead=5)

    assert early == ([], "preparing_jobs")
    assert [work.command[1:] for work in reply.work] == [["2", "0.10"], ["4", "0.10"]]
    assert file_names(reply.work[0]) == ["in.txt"]
    assert (sorted(reply.contents.values()), used(submitter)) == ([b"1", b"2"], 2)


def test_a_hook_may_write_each_jobs_file_at_the_same_path(submit, host):
    submit(SEED + "job.workdir = job.workdir.parent\n" + writing("job.name"))

    settle()

    assert sorted(host.sync(ahead=5).contents.values()) == [b"1", b"2", b"3"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise Reject('No such seed.')", "No such seed."),
        ("1 / 0", "failed with ZeroDivisionError"),
        ("sys.exit(1)", "exited without an answer"),
        ("while True: pass", "stopped after 1 s"),
        ("job.params = None", "failed with AttributeError"),
        ("job.params['rate'] = 'quick'", "Parameter “rate”"),
        ("del job.params['seed']", "placeholder {seed}"),
        ("job.files['b'] = 'nowhere'", "named the file “b”"),
    ],
)
def test_a_fault_in_the_hook_fails_that_job_alone(submit, submitter, host, fault, message):
    limit = 'job_hook_time_limit = "1s"' if "while" in fault else ""
    batch = submit(SEED + writing("job.name") + f"if job.name == '2':\n    {fault}", limit)

    settle()
    host.run_all()

    assert counts(batch) == {"succeeded": 2, "failed": 1}
    assert batch.state == "finished"
    assert message in in_words(jobs.named(batch, "2").reason)
    assert used(submitter) == 2


def test_a_hook_that_fails_every_job_ends_the_batch_with_a_few_tracebacks(submit):
    batch = submit("1 / 0", array="1-30")

    settle(batch)

    assert (batch.state, batch.failed) == ("finished", 30)
    assert batch.events.filter(traceback__contains="ZeroDivisionError").count() == 20


def test_retrying_prepares_a_job_again(submit, submitter, host, tmp_path):
    batch = submit(SEED + f"assert job.name != '2' or os.path.exists('{tmp_path}/mended')")
    settle()
    host.run_all()
    (tmp_path / "mended").touch()

    control.retry(batch, actor=submitter)
    early = host.take()
    settle()

    assert early == []
    assert [work.command[1] for work in host.run_all()] == ["4"]


def test_preparing_keeps_a_window_ahead_of_the_hosts(submit, host, monkeypatch):
    monkeypatch.setattr(jobs, "WINDOW", 10)
    batch = submit(SEED, array="1-25")
    seeds, rows = [], []

    for _ in range(3):
        settle()
        rows.append(batch.jobs.count())
        seeds += [int(work.command[1]) for work in host.run_all()]

    assert (rows, seeds) == ([10, 20, 25], list(range(2, 51, 2)))


def test_a_paused_batch_is_prepared_once_it_is_resumed(submit, submitter, host):
    batch = submit(SEED)
    control.pause(batch, actor=submitter)
    settle()
    while_paused = batch.jobs.count()

    control.resume(batch, actor=submitter)
    settle()

    assert (while_paused, len(host.take(5))) == (0, 3)


def test_cancelling_takes_jobs_that_await_the_hook(submit, submitter, monkeypatch):
    batch = submit(SEED)
    monkeypatch.setattr(
        "scheduler.batches.holds.take", lambda *args: control.cancel(batch, actor=submitter)
    )

    settle()

    assert counts(batch) == {"cancelled": 3}


def test_a_full_quota_makes_jobs_wait_and_fails_none(submit, submitter, host):
    batch = submit(SEED + writing("job.name"))
    set_quota(submitter, 0)
    settle()
    while_full = counts(batch)

    set_quota(submitter, 100)
    settle()

    assert (while_full, len(host.take(5))) == ({"waiting": 3}, 3)


def test_a_file_that_cannot_fit_fails_only_its_job(submit, submitter):
    set_quota(submitter, 100)
    batch = submit(SEED + writing("job.name * (500 if job.name == '1' else 1)"))

    settle()

    assert counts(batch) == {"waiting": 2, "failed": 1}
    assert "disk quota" in in_words(jobs.named(batch, "1").reason)


def test_a_full_server_disk_fails_no_job(submit, settings):
    batch = submit(SEED + writing("job.name"))
    settings.MIN_FREE_DISK_BYTES = 10**18

    with pytest.raises(DiskFull):
        tasks.prepare_jobs(batch.pk)

    assert counts(batch) == {"waiting": 3}
