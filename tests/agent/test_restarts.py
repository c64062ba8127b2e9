import resource
import signal

import pytest

from batchyard.wire import Outcome
from tests.agent.harness import eventually, is_dead, pid_in


def occupy(server, tmp_path):
    """One attempt that fills the host, one queued behind it, and the first one's process."""
    # It sheds its marker only once the agent has had time to tell the guardian of its group.
    script = f"sleep 0.5; echo $$ > {tmp_path}/pid; exec env -i sleep 60"
    with server.changed:
        running = server.add(script, cpus=2)
        queued = server.add(["true"])
    return running, queued, pid_in(tmp_path / "pid")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_stopping_kills_jobs_and_tells_the_server(server, agents, tmp_path, number):
    agent = agents.start()
    running, queued, pid = occupy(server, tmp_path)

    agent.send_signal(number)

    assert agent.wait(10) == 0
    assert is_dead(pid)
    assert server.reports[running].outcome is Outcome.INTERRUPTED
    assert server.reports[queued].outcome is Outcome.RETURNED


def test_stopping_does_not_wait_for_a_server_that_hangs(server, agents, tmp_path):
    agent = agents.start()
    *_, pid = occupy(server, tmp_path)

    with server.changed:  # No request is answered while this is held.
        agent.terminate()

        assert agent.wait(10) == 0
    assert is_dead(pid)


def test_killed_agent_leaves_no_job_and_owns_up_after_a_restart(server, agents, tmp_path):
    agent = agents.start()
    running, queued, pid = occupy(server, tmp_path)

    agent.kill()
    agent.wait()

    assert eventually(lambda: is_dead(pid))
    agents.start(token="")
    assert server.report(running).outcome is Outcome.INTERRUPTED
    assert server.report(queued).outcome is Outcome.RETURNED
    assert len(server.enrolments) == 1


def test_finished_result_survives_an_outage_and_a_kill(server, agents, tmp_path):
    server.down["outputs"] = 503
    script = f"echo >> {tmp_path}/runs; echo hi; head -c 20000 /dev/zero > out"
    attempt = server.add(script, outputs=["out"])
    agent = agents.start()
    eventually(lambda: server.refusals["outputs"])

    agent.kill()
    agent.wait()
    server.down.clear()
    server.faults["sync"].append(502)
    agents.start()

    assert server.files(server.report(attempt)) == {"stdout": b"hi\n", "out": bytes(20_000)}
    assert (tmp_path / "runs").read_text() == "\n"


def test_agent_that_the_server_has_outgrown_says_so_and_keeps_its_results(server, agents, tmp_path):
    attempt = server.add(f"echo >> {tmp_path}/runs; head -c 20000 /dev/zero > out", outputs=["out"])
    server.down["outputs"] = 503
    agent = agents.start()
    eventually(lambda: server.refusals["outputs"])

    server.down["sync"] = server.down["outputs"] = 400

    assert agent.wait(10) == 1
    assert "Upgrade the agent." in agent.said().splitlines()[-1]
    server.down.clear()
    agents.start()
    assert server.files(server.report(attempt)) == {"out": bytes(20_000)}
    assert (tmp_path / "runs").read_text() == "\n"


def test_work_in_a_lost_reply_still_runs(pool):
    pool.lose_next_work = True

    assert pool.run(["true"]).exit_code == 0


def test_revoked_host_stops_its_jobs_and_says_how_to_enrol_again(server, agents, tmp_path):
    agent = agents.start()
    *_, pid = occupy(server, tmp_path)

    server.down["sync"] = 401
    server.add(["true"])

    assert agent.wait(10) == 1
    assert is_dead(pid)
    assert f"delete {agents.work}/credential.json" in agent.said()
    assert len(server.enrolments) == 1


def test_host_that_cannot_write_says_so_and_rests(server, agents, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # Python would leave truncated files.
    for _ in range(20):
        server.add(["true"], files={"in": bytes(10_000)})

    agents.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)))

    assert server.report("a1").outcome is Outcome.HOST_ERROR
    reporting = next(request for request in server.syncs if request.reports)
    assert (reporting.free_cpus, reporting.ahead) == (0, 0)
