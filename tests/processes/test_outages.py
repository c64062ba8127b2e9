"""Processes that die cost time, and nothing else."""

import socket

import pytest

from tests.e2e.site import alive, wait_for


def gated(gate):
    """A command that runs until the file exists, then prints its index."""
    wait = f"touch '{gate}.reached'; until test -e '{gate}'; do sleep 0.1; done"
    return ["sh", "-c", f"{wait}; echo {{index}}"]


@pytest.fixture
def client(own_site):
    with own_site.start().client(own_site.add_user("submitter", "--scripts")) as client:
        yield client


def test_server_killed_mid_batch_loses_nothing(own_site, client, tmp_path):
    own_site.env["BATCHYARD_HOST_LEASE"] = "10m"  # From its restart, however long that takes.
    agent = own_site.start_agent()
    batch = client.submit(command=gated(tmp_path / "gate"), array="1-40", copies=False)
    wait_for((tmp_path / "gate.reached").exists, "jobs to start")

    own_site.kill()
    (tmp_path / "gate").touch()
    wait_for(lambda: any(tmp_path.glob("host-1/attempts/*/report.json")), "an unsent result")
    own_site.start()

    printed = {result.name: result.stdout for result in batch.as_completed()}
    assert printed == {str(index): f"{index}\n" for index in range(1, 41)}
    assert len(batch.job("1")["attempts"]) == 1
    assert agent.poll() is None


def test_job_of_a_killed_agent_runs_elsewhere(own_site, client, tmp_path):
    doomed = own_site.start_agent(name="doomed")
    batch = client.submit(command=gated(tmp_path / "gate"), array="1-1")
    wait_for((tmp_path / "gate.reached").exists, "the job to start")
    processes = doomed.descendants()

    doomed.kill()
    wait_for(lambda: not alive(processes), "the killed agent's job to end")
    (tmp_path / "gate").touch()
    own_site.start_agent(name="survivor")

    assert batch.wait().ok
    assert [attempt["host"] for attempt in batch.job("1")["attempts"]] == ["doomed", "survivor"]


def test_requests_are_answered_while_redis_is_silent(own_site):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        own_site.env["REDIS_URL"] = f"redis://127.0.0.1:{silent.getsockname()[1]}"
        client = own_site.start("--local-host").client(own_site.add_user("submitter", "--scripts"))

        batch = client.submit(command="true").wait(timeout=60)

        assert batch.ok
        assert own_site.stop() == 0
