import json
import os
import shutil
import stat
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

import psutil
import pytest
from click.testing import CliRunner

from batchyard import wire
from batchyard.agent.command import agent as agent_command
from batchyard.agent.machine import known_attributes, typed_attribute
from tests.agent.fake_dispatch import CREDENTIAL, TOKEN, FakeDispatch
from tests.agent.harness import Agents, eventually, pid_in


def test_enrolment_describes_the_host_and_keeps_the_credential_private(server, agents):
    flags = ["--allow-scripts", "--no-sandbox", "--gpus", "0"]
    agent = agents.start("--json", "--name", "lab-1", "--attribute", "gpu=true", *flags)
    eventually(lambda: server.syncs)

    machine = server.enrolments[0].machine
    assert (machine.name, machine.cpus) == ("lab-1", 2)
    assert machine.attributes == known_attributes() | {"gpu": True}
    assert machine.allow_scripts
    assert machine.allow_network
    assert 0 < machine.disk_bytes < shutil.disk_usage(agents.work).total
    assert "You gave --no-sandbox" in agent.said()
    assert "run as your user" in agent.said()
    assert json.loads(agent.printed()) == {"host": 12, "pool": "home"}
    assert CREDENTIAL not in agent.said()
    assert TOKEN not in agent.said()
    assert stat.S_IMODE((agents.work / "credential.json").stat().st_mode) == 0o600


def test_owner_sets_what_is_offered(server, agents):
    agent = agents.start(
        *("--memory", "100MB", "--disk", "2GB", "--gpus", "nvidia:0,nvidia:1", "--app", "blast"),
        *("--attribute", "pool=home", "--attribute", "site=physics"),
    )
    machine = eventually(lambda: server.syncs)[0].machine

    assert (machine.memory_bytes, machine.disk_bytes, machine.gpus) == (10**8, 2 * 10**9, 2)
    assert (machine.app_names, machine.allow_network) == (["blast"], False)
    assert (machine.attributes["site"], machine.attributes["gpu_vendor"]) == ("physics", "nvidia")
    assert "pool" not in machine.attributes
    assert "cannot set pool" in agent.said()
    assert "plain" in machine.runners
    assert f"Runners: {', '.join(machine.runners)}." in agent.said()


def test_probes_and_hours_have_their_say_before_work_is_asked_for(server, agents, tmp_path):
    (probe := tmp_path / "probe").write_text(f"#!/bin/sh\ncat {tmp_path}/facts\n")
    probe.chmod(0o755)
    (tmp_path / "facts").write_text("has_cvmfs = true")
    closed_today = f"{datetime.now(UTC) + timedelta(days=3):%a}"

    agents.start("--probe", str(probe), "--probe-every", "1s", "--hours", closed_today)

    first = eventually(lambda: server.syncs)[0]
    assert first.machine.attributes["has_cvmfs"] is True
    assert (first.trouble, first.free_cpus) == (wire.OFF_HOURS, 0)
    (tmp_path / "facts").unlink()
    eventually(
        lambda: any("has_cvmfs" not in s.machine.attributes for s in server.syncs if s.machine)
    )


def test_drain_waits_for_the_running_job_and_leaves_the_rest(server, agents, tmp_path):
    running = server.add(f"echo $$ > {tmp_path}/pid; read line < {tmp_path}/go", cpus=2)
    os.mkfifo(tmp_path / "go")
    agent = agents.start()
    pid_in(tmp_path / "pid")
    command = [sys.executable, "-m", "batchyard", "drain", "--work-dir", agents.work, "--wait"]

    with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE) as drain:
        eventually(lambda: server.syncs[-1].trouble == wire.DRAINING)
        server.add(["true"])
        assert drain.poll() is None
        (tmp_path / "go").write_text("go\n")
        told = json.loads(drain.communicate(timeout=30)[0])

    assert told == {"agents": [{"work_dir": str(agents.work), "pid": agent.pid}]}
    assert (drain.returncode, agent.poll()) == (0, 0)
    assert server.report(running).exit_code == 0
    assert server.waiting


def test_drain_signals_no_process_but_an_agent(tmp_path):
    with subprocess.Popen(
        ["sh", "-c", "read line; exit 7", "agent"], stdin=subprocess.PIPE
    ) as heir:
        (tmp_path / "agent.lock").write_text(f"{heir.pid}\n")

        result = CliRunner().invoke(agent_command, ["drain", "--work-dir", str(tmp_path)])

    assert (result.exit_code, heir.returncode) == (1, 7)
    assert "No agent of yours" in result.output


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("False", False),
        ("-8", -8),
        ("7.5", 7.5),
        ("007", "007"),
        ("nan", "nan"),
        ("1e999", "1e999"),
    ],
)
def test_attributes_are_typed(text, value):
    assert repr(typed_attribute(text)) == repr(value)


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--url", "example.org"], "not a URL"),
        (["--attribute", "gpu"], "KEY=VALUE"),
        (["--cache-size", "lots"], "not a size"),
        (["--token", "“abc”"], "Copy it again"),
        (["--url", ""], "not a URL"),
        (["--memory", "8"], "with a unit"),
        (["--gpus", "two"], "not a GPU"),
        (["--wall-time", "0"], "between a second"),
        (["--only-when-idle", "9" * 400], "between a second"),
        (["--cpu-percent", "0"], "1<=x<=100"),
        (["--hours", "nights"], "not a day"),
        (["--app", "blast,fit"], "once for each"),
        (["--probe", "/no/such/probe"], "no script or folder"),
        (["--probe", __file__], "chmod +x"),
        (["--sandbox-path", "/no/such/folder"], "does not exist"),
        (["drain"], "after drain"),
    ],
)
def test_bad_flag_gets_advice(server, tmp_path, flags, advice):
    good = ["--url", server.url, "--work-dir", str(tmp_path)]

    result = CliRunner().invoke(agent_command, good + flags)

    assert result.exit_code == 2
    assert advice in result.output


@pytest.mark.parametrize(
    ("token", "status", "advice"),
    [("", None, "Pass --token"), ("wrong", None, "does not accept"), (TOKEN, 400, "Upgrade")],
)
def test_failed_enrolment_is_one_line(server, agents, token, status, advice):
    server.down["enrol"] = status

    agent = agents.start(token=token)

    assert agent.wait(10) == 1
    [line] = agent.said().splitlines()
    assert advice in line


def test_agent_waits_for_a_server_that_is_down(tmp_path):
    server = FakeDispatch()
    with closing(Agents(server.url, tmp_path)) as agents:
        agent = agents.start()
        eventually(agent.said)

        server.listen()

        with closing(server):
            assert server.run(["true"]).exit_code == 0
        assert f"Cannot reach {server.url} (Connection refused)" in agent.said()


def test_agent_whose_time_is_limited_gives_up_on_a_server_that_is_down(server, agents):
    server.down["enrol"] = 503

    agent = agents.start("--exit-when-idle", "1s")

    assert agent.wait(30) == 1
    assert "Giving up" in agent.said()


def test_work_folder_serves_one_agent_at_a_time(server, agents):
    agents.start()
    eventually(lambda: server.syncs)

    second = agents.start()

    assert second.wait(10) == 1
    assert "Another agent is using" in second.said()


def test_folder_with_someone_elses_attempts_is_left_alone(agents):
    (theirs := agents.work / "attempts" / "draft").mkdir(parents=True)

    assert agents.start().wait(10) == 1
    assert theirs.exists()


def test_two_agents_find_default_folders_of_their_own_and_drain_together(
    server, agents, tmp_path, monkeypatch
):
    both = [agents.start(default_folder=True) for _ in range(2)]

    eventually(lambda: sum(bool(request.machine) for request in server.syncs) >= 2)

    assert len(list(tmp_path.rglob("credential.json"))) == 2
    # Other agents of this user are none of the test's business.
    monkeypatch.setattr(psutil, "process_iter", lambda: [psutil.Process(a.pid) for a in both])
    assert CliRunner().invoke(agent_command, ["drain"]).output.count("is finishing") == 2
    assert [agent.wait(30) for agent in both] == [0, 0]
