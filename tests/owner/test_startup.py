from types import SimpleNamespace

import pytest

from batchyard.agent import startup
from batchyard.agent.command import agent


@pytest.fixture
def start(monkeypatch, tmp_path):
    """Goes as far as enrolment, on a host with these runners, and returns what it would offer."""

    def identify(url, token, workdir, machine, patience):
        raise InterruptedError(machine)

    def start(*flags, names=("plain",), faults=None):
        runners = SimpleNamespace(names=names, sandboxed="sandbox" in names, faults=faults or {})
        monkeypatch.setattr(startup.all_runners, "find", lambda *_, **__: runners)
        flags = ["--url", "http://127.0.0.1", "--gpus", "0", "--work-dir", str(tmp_path), *flags]
        with pytest.raises(InterruptedError) as stop:
            startup.serve(startup.Choices(**agent.make_context("agent", flags).params))
        return stop.value.args[0]

    monkeypatch.setattr(startup, "identify", identify)
    monkeypatch.setattr(startup.signal, "signal", lambda *_: None)
    return start


def test_sandboxed_scripts_need_no_warning_and_get_the_network_only_if_allowed(start, caplog):
    machine = start("--allow-scripts", names=["plain", "sandbox"])

    assert (machine.runners, machine.allow_network) == (["plain", "sandbox"], False)
    assert caplog.messages == []


def test_owner_can_allow_the_network(start, caplog):
    assert start("--allow-network").allow_network
    assert caplog.messages == []


@pytest.mark.parametrize(
    ("faults", "why"),
    [({"sandbox": "no user namespaces"}, "no user namespaces"), ({}, "install bubblewrap")],
)
def test_scripts_with_no_sandbox_are_warned_of(start, caplog, monkeypatch, faults, why):
    monkeypatch.setenv("PATH", "/nowhere")

    assert start("--allow-scripts", faults=faults).allow_network
    [warning] = caplog.messages
    assert "with your rights" in warning
    assert why in warning


@pytest.mark.parametrize(
    ("flags", "runner", "builds"),
    [
        (["--allow-scripts"], "sandbox", False),
        (["--allow-scripts", "--allow-network"], "sandbox", True),
        (["--allow-scripts", "--allow-network", "--no-environments"], "sandbox", False),
        (["--allow-scripts"], "plain", True),
        ([], "plain", False),
        (["--environments"], "sandbox", True),
    ],
)
def test_a_build_gets_no_network_that_the_owner_has_not_given(start, flags, runner, builds):
    assert ("pip_env" in start(*flags, names=[runner]).keeps) == builds


def test_allowing_builds_gives_jobs_no_network(start, monkeypatch):
    monkeypatch.setenv("BATCHYARD_ENVIRONMENTS", "1")

    machine = start("--allow-scripts", names=["sandbox"])

    assert ("pip_env" in machine.keeps, machine.allow_network) == (True, False)


def test_choice_of_apps_does_not_undo_allowing_scripts(start):
    assert start("--app", "blast", "--allow-scripts").app_names == ["blast", "script"]


def test_command_line_with_as_many_attributes_as_a_server_takes_still_works(start):
    stated = [f"--attribute=x{number}=1" for number in range(200)]

    assert list(start(*stated).attributes) == [f"x{number}" for number in range(200)]
