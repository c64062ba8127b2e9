"""Resumable jobs: their checkpoints reach the server, however they are stopped."""

import os
import signal
import sys

import pytest

from batchyard import wire
from batchyard.wire import Limits, Outcome
from tests.agent.fake_dispatch import sha256
from tests.agent.harness import eventually, is_dead, pid_in
from tests.agent.steered import steered

BIG = os.urandom(20_000)
PRELUDE = "import batchyard.agent.resumable as r; r.GRACE_SECONDS = 1.0"


def started(server, tmp_path, script, *patterns, every=600, **options):
    """A job that has run its script, and now waits to be stopped."""
    script = f"{script}; echo $$ > {tmp_path}/pid; sleep 60 & wait"
    resuming = server.resuming(*patterns or ["state"], every=every)
    attempt = server.add(script, resuming=resuming, **options)
    pid_in(tmp_path / "pid")
    return attempt


def evicted(server, attempt):
    server.evict(attempt)
    report = server.report(attempt)
    assert (report.outcome, report.exit_code) == (Outcome.INTERRUPTED, None)
    return server.files(report)


def saving_on_sigterm(then="exit 0"):
    return f"printf early > state; trap 'printf last > state; {then}' TERM"


def test_saved_files_are_the_jobs_own_and_lie_over_its_inputs(pool):
    huge = bytes(2 * 10**6)
    resuming = pool.resuming("state", "deep/", saved={"state": b"saved", "deep/er/x": huge})
    script = "echo ! >> state; cat state; stat -c '%h %a %s' deep/er/x"

    report = pool.run(script, files={"state": b"input"}, resuming=resuming)

    assert pool.files(report) == {"stdout": b"saved!\n1 644 2000000\n"}


def test_a_big_input_that_is_the_first_checkpoint_is_a_copy(pool):
    files = {"state": bytes(2 * 10**6)}

    report = pool.run("stat -c '%h %a' state", files=files, resuming=pool.resuming("state"))

    assert pool.files(report) == {"stdout": b"1 644\n"}


def test_a_saved_file_with_an_unsafe_name_is_refused(pool):
    resuming = pool.resuming("state", saved={"../state": b"x"})

    assert pool.run("true", resuming=resuming).outcome is Outcome.NOT_STARTED


def test_only_changes_are_saved_and_a_lost_file_is_sent_again(pool, tmp_path):
    pool.lose_next_upload = True
    pool.faults["checkpoint"].append(413)
    script = (
        f"cp in big; printf 1 > state; until test -e {tmp_path}/go; do sleep 0.05; done; "
        "printf 2 > next; mv next state; sleep 60"
    )
    resuming = pool.resuming("state", "big", every=0.1)
    attempt = pool.add(script, files={"in": BIG}, resuming=resuming)
    eventually(lambda: pool.checkpoints[attempt])
    puts = pool.puts.count(sha256(BIG))

    (tmp_path / "go").touch()
    eventually(lambda: len(pool.checkpoints[attempt]) > 1)

    assert evicted(pool, attempt) == {}
    assert pool.checkpoints[attempt] == [{"big": BIG, "state": n} for n in (b"1", b"2")]
    assert pool.puts.count(sha256(BIG)) == puts


def test_a_job_that_is_nearly_always_writing_is_saved_whole(pool):
    program = (
        "import itertools, time\n"
        "for n in itertools.count():\n"
        "    with open('state', 'w') as f:\n"
        "        print(n, file=f, flush=True); time.sleep(0.01); print('end', file=f)\n"
        "    time.sleep(0.01)"
    )
    attempt = pool.add([sys.executable, "-Sc", program], resuming=pool.resuming("state", every=0.1))
    eventually(lambda: len(pool.checkpoints[attempt]) >= 2)

    saved = [evicted(pool, attempt), *pool.checkpoints[attempt]]

    assert all(files["state"].endswith(b"end\n") for files in saved if files)


@pytest.mark.parametrize("then", ["exit 0", "exit 143", "trap - TERM; kill $$", "sleep 60"])
def test_an_evicted_job_writes_a_last_checkpoint_and_has_not_succeeded(pool, tmp_path, then):
    attempt = started(
        pool, tmp_path, f"echo hi; touch out; {saving_on_sigterm(then)}", outputs=["out"]
    )

    assert evicted(pool, attempt) == {"state": b"last", "stdout": b"hi\n"}


def test_a_program_may_finish_its_checkpoint_after_its_shell_has_died(pool, tmp_path):
    save = "trap 'exec > state; printf la; sleep 0.2; printf st; exit' TERM"
    script = f"({save}; echo $$ > {tmp_path}/pid; sleep 60 & wait); echo done"
    attempt = pool.add(script, resuming=pool.resuming("state"))
    pid_in(tmp_path / "pid")

    assert evicted(pool, attempt) == {"state": b"last"}


def test_a_job_that_is_killed_while_it_writes_keeps_its_last_whole_checkpoint(pool, tmp_path):
    script = "printf whole > state; trap 'exec > state; printf ha; sleep 60' TERM"
    attempt = started(pool, tmp_path, script, every=0.1)
    eventually(lambda: pool.checkpoints[attempt])

    assert evicted(pool, attempt) == {}
    assert pool.checkpoints[attempt] == [{"state": b"whole"}]
    assert pool.reports[attempt].detail == "state is still open for writing."


def test_at_its_time_limit_a_job_reports_its_checkpoint(pool, tmp_path):
    script = "trap 'cp in state; exit' TERM"
    attempt = started(pool, tmp_path, script, files={"in": BIG}, limits=Limits(seconds=2))

    report = pool.report(attempt)

    assert (report.outcome, report.detail) == (Outcome.OVER_TIME, "")
    assert [file.kind for file in report.files] == [wire.FileKind.CHECKPOINT]
    assert pool.files(report) == {"state": BIG}


def test_a_checkpoint_that_the_server_refuses_costs_neither_report_nor_logs(pool, tmp_path):
    attempt = started(pool, tmp_path, "echo hi; head -c 20000 /dev/urandom > state")
    pool.faults["outputs"].append(413)

    assert evicted(pool, attempt) == {"stdout": b"hi\n"}


def test_an_evicted_job_that_cannot_resume_is_killed(pool, tmp_path):
    attempt = pool.add(f"trap '' TERM; echo $$ > {tmp_path}/pid; exec sleep 60")
    pid = pid_in(tmp_path / "pid")

    assert evicted(pool, attempt) == {}
    assert is_dead(pid)


def test_a_stopped_agent_stays_to_deliver_even_if_the_signal_comes_twice(server, agents, tmp_path):
    agent = agents.start()
    attempt = started(server, tmp_path, "trap 'cp in state; exit' TERM", files={"in": BIG})
    server.faults["outputs"].append(503)

    agent.terminate()
    eventually(lambda: "Saving checkpoints" in agent.said())
    agent.terminate()

    assert agent.wait(15) == 0
    assert server.reports[attempt].outcome is Outcome.INTERRUPTED
    assert server.files(server.reports[attempt]) == {"state": BIG}
    assert (server.syncs[-1].trouble, server.syncs[-1].held) == (wire.LEFT, [])


@pytest.mark.parametrize(
    "order",
    ["skip(service, 75)", "skip(service, 3); os.kill(os.getpid(), 15)"],
    ids=["time is up", "stopped again"],
)
def test_a_checkpoint_that_was_not_delivered_goes_with_the_next_start(
    server, agents, tmp_path, order
):
    agent = steered(agents)
    attempt = started(server, tmp_path, "trap 'cp in state; exit' TERM", files={"in": BIG})
    server.down["outputs"] = 503
    agent.terminate()
    eventually(lambda: server.refusals["outputs"])

    agent.do(order)

    assert agent.wait(15) == 0
    server.down.clear()
    agents.start()
    assert server.files(server.report(attempt)) == {"state": BIG}


def test_after_a_kill_the_next_start_delivers_the_last_whole_checkpoint(server, agents, tmp_path):
    agent = agents.start()
    script = f"cp in state; until test -e {tmp_path}/go; do sleep 0.05; done; exec > state"
    script += f"; echo $$ > {tmp_path}/pid; sleep 60"
    attempt = server.add(script, files={"in": BIG}, resuming=server.resuming("state"))
    eventually((agents.work / "attempts" / attempt / "report.json").exists)
    (tmp_path / "go").touch()
    pid_in(tmp_path / "pid")

    agent.send_signal(signal.SIGKILL)
    agent.wait()
    agents.start()

    assert server.report(attempt).outcome is Outcome.INTERRUPTED
    assert server.files(server.report(attempt)) == {"state": BIG}
