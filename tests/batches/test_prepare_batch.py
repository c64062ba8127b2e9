import sys
import textwrap
from datetime import timedelta

import psutil
import pytest
from django.utils import timezone

from scheduler import tasks
from scheduler.batches import control, deleting, preparing
from scheduler.batches.models import Batch
from scheduler.errors import NotFound
from scheduler.reasons import in_words
from scheduler.site.background import Claim, Superseded
from scheduler.site.models import Lease
from tests.batches.helpers import commands, counts, file_names, preview, set_quota, used
from tests.factories import make_app, make_batch, settle

TOML = """
name = "split"
command = "count {part}"
params.text = {type = "file"}
params.parts = {type = "integer", default = 2}
params.seed = {type = "integer", required = false}
"""
TEXT = ("text.txt", b"0123456789")
SPLIT = """
for n in range(batch.params["parts"]):
    path = batch.workdir / str(n)
    path.write_bytes(batch.files["text"].read_bytes()[n::batch.params["parts"]])
    batch.add_job(f"part-{n}", batch.params | {"part": n}, {"part.txt": path})
return {"parts": len(batch.jobs), "seed": batch.params["seed"]}
"""


@pytest.fixture
def submit(tmp_path, submitter):
    """Submit to an app whose prepare_batch has this body."""

    def submit(body, toml="", **keys):
        head = "import os, subprocess, sys, time\nfrom batchyard.hooks import Reject\n"
        hooks = f"{head}def prepare_batch(batch):\n{textwrap.indent(body, '    ')}"
        make_app(tmp_path / "app", TOML + toml, hooks=hooks)
        return make_batch(submitter, app="split", files=[TEXT], **keys)

    return submit


def test_the_hook_makes_the_jobs_later_and_its_reply_is_kept(submit, submitter, host):
    batch = submit(SPLIT)
    before = (batch.state, host.take(), preview(submitter, app="split", files=[TEXT]).jobs)

    settle(batch)
    reply = host.sync(ahead=5)

    assert before == ("preparing", [], None)
    assert batch.prepared == {"parts": 2, "seed": None}
    assert [(work.command, file_names(work)) for work in reply.work] == [
        (["count", "0"], ["part.txt"]),
        (["count", "1"], ["part.txt"]),
    ]
    assert sorted(reply.contents.values()) == [b"02468", b"13579"]
    assert used(submitter) == 20


def test_a_hook_that_adds_no_jobs_leaves_those_of_the_submitter(submit):
    batch = submit("return 'checked'", table=("t.csv", b"part\na\nb\n"), params={"text": TEXT[0]})

    settle(batch)

    assert (batch.prepared, commands(batch)) == ("checked", {"1": ["a"], "2": ["b"]})


def test_a_grid_multiplies_the_jobs_of_the_hook(submit):
    batch = submit(
        "batch.add_job('a', {'part': 1})", grid={"seed": [1, 2]}, params={"text": TEXT[0]}
    )

    settle(batch)

    assert list(commands(batch)) == ["a-1", "a-2"]


def test_the_latest_progress_shows_while_the_hook_runs(submit, tmp_path):
    seen = tmp_path / "seen"
    batch = submit(
        "batch.progress(float('nan'))\nbatch.progress(0.1, 'reading')\n"
        "batch.progress(0.5, 'splitting')\n"
        f"while not os.path.exists('{seen}'): time.sleep(0.01)\n" + SPLIT,
        'hook_time_limit = "20s"',
    )

    def look():
        if Batch.objects.filter(progress=0.5, progress_message="splitting", state="preparing"):
            seen.touch()

    preparing.prepare(batch, look)

    assert batch.state == "active"


@pytest.mark.parametrize(
    ("body", "message", "for_admins"),
    [
        ("raise Reject('100% empty.')", "100% empty.", ""),
        ("print('at line 9')\nraise KeyError('private')", "failed with KeyError", "line 9\nTrace"),
        ("sys.exit('private')", "exited without an answer", "private"),
        ("os.kill(os.getpid(), 9)", "exited without an answer", ""),
        (SPLIT.replace("return", "return {1},"), "failed with TypeError", "a set cannot"),
        ("batch.add_job('a', {'part': 1})\nreturn 'x' * 70000", "over 64,000 characters", ""),
        ("batch.add_job('a', {'part': 1})\nreturn '\\ud800'", "binary data", ""),
        ("batch.add_job('a')", "Job 1: The placeholder {part}", ""),
        ("batch.add_job('a', {'part': 1, 'seed': 'x'})", "Job 1: Parameter “seed”", ""),
        ("batch.add_job('../a', {'part': 1})", "Job 1: The name “../a” climbs out", ""),
        ("batch.add_job('a', {'part': 1}, {'f': 'x' * 999})", "Job 1: The app's hook named", ""),
        (SPLIT.replace("part-{n}", "same"), "Job 2: The job name “same” is taken", ""),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_hook_rejects_its_batch_with_a_reason(
    submit, submitter, body, message, for_admins
):
    batch = submit(body)

    settle(batch)

    assert (batch.state, batch.total, used(submitter)) == ("rejected", 0, len(TEXT[1]))
    assert message in in_words(batch.reason)
    assert "private" not in in_words(batch.reason)
    assert for_admins in "".join(batch.events.values_list("traceback", flat=True))
    assert submitter.notices.get().code == "batch_rejected"


def test_a_hook_that_hangs_costs_only_its_own_batch(submit, submitter, host):
    body = "while batch.params['parts'] == 1: pass\n" + SPLIT
    hung = submit(body, 'hook_time_limit = "1s"', params={"parts": 1})
    other = submit(body)

    settle(hung, other)

    assert (hung.state, hung.reason["code"]) == ("rejected", "hook_timed_out")
    assert len(host.run_all()) == 2


def test_a_hook_that_makes_jobs_refuses_a_table_beside_them(submit):
    batch = submit(SPLIT, table=("t.csv", b"part\n1\n"), params={"text": TEXT[0]})

    settle(batch)

    assert "makes its own jobs" in in_words(batch.reason)


def test_a_hook_may_print_and_read_standard_input(submit):
    batch = submit(
        "print('{\"done\": 1}\\n' * 99999)\nos.system('echo x')\nsys.stdin.read()" + SPLIT
    )

    settle(batch)

    assert counts(batch) == {"waiting": 2}


def test_a_hook_sees_no_secrets_and_leaves_no_process(submit, monkeypatch):
    monkeypatch.setenv("BATCHYARD_SECRET_KEY", "secret")
    batch = submit(
        "batch.add_job('a', {'part': 1})\n"
        "return subprocess.Popen(['sleep', '100']).pid, os.environ.get('BATCHYARD_SECRET_KEY')"
    )

    settle(batch)

    pid, secret = batch.prepared
    assert secret is None
    assert _ends(pid)


def _ends(pid):
    """An orphan stays a zombie where nothing reaps it, as in some containers."""
    try:
        process = psutil.Process(pid)
        while process.status() != psutil.STATUS_ZOMBIE:
            psutil.wait_procs([process], timeout=0.01)
    except psutil.NoSuchProcess:
        pass
    return not psutil.pid_exists(pid) or process.status() == psutil.STATUS_ZOMBIE


def test_files_that_a_hook_makes_can_hit_the_quota(submit, submitter):
    set_quota(submitter, 19)
    batch = submit(SPLIT)

    settle(batch)

    assert batch.state == "rejected"
    assert "disk quota" in in_words(batch.reason)
    assert used(submitter) == 10


@pytest.mark.parametrize("stop", ["cancel", "delete"])
def test_a_hook_is_stopped_when_its_batch_is(submit, submitter, tmp_path, stop):
    started = tmp_path / "started"
    batch = submit(f"os.mkdir('{started}')\ntime.sleep(100)")

    def meanwhile():
        if started.exists() and (same := Batch.objects.visible().first()):
            control.cancel(same, actor=submitter) if stop == "cancel" else deleting.delete(same)

    with pytest.raises((Superseded, NotFound)):
        preparing.prepare(batch, meanwhile)
    settle()

    states = list(Batch.objects.values_list("state", flat=True))
    assert (states, used(submitter)) == ((["cancelled"], 10) if stop == "cancel" else ([], 0))


def test_a_task_that_comes_twice_prepares_once(submit, tmp_path):
    batch = submit(f"open('{tmp_path}/runs', 'a').write('x')" + SPLIT)

    tasks.prepare(batch.pk)
    tasks.prepare(batch.pk)

    assert (tmp_path / "runs").read_text() == "x"
    assert counts(batch) == {"waiting": 2}


def test_the_sweep_takes_over_from_a_worker_that_died(submit, submitter, monkeypatch):
    batch = submit(SPLIT)
    with monkeypatch.context() as dying:
        dying.setattr("scheduler.batches.lifecycle.start", lambda batch: sys.exit())
        with pytest.raises(SystemExit):
            tasks.prepare(batch.pk)

    settle(batch)
    while_leased = (batch.state, Claim(f"prepare:{batch.pk}").take())
    Lease.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    settle(batch)

    assert while_leased == ("preparing", False)
    assert (counts(batch), used(submitter)) == ({"waiting": 2}, 20)
