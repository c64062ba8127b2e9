"""What a companion can do to the agent, and the ways in which the agent leaves."""

from contextlib import closing

import pytest

from batchyard import wire
from batchyard.wire import Limits, Outcome
from tests.agent.fake_dispatch import FakeDispatch
from tests.agent.harness import Agents, eventually, is_dead, is_frozen, pid_in
from tests.agent.steered import steered

SLOW_TO_NOTICE = (
    "from batchyard.agent.runners import plain; "
    "plain.Family = lambda *args, usual=plain.Family, plain=plain: "
    "time.sleep(0.3) or setattr(plain, 'Family', usual) or usual(*args)"
)
"""Delays the handle of the next job, as a busy machine does."""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with closing(FakeDispatch()) as server:
        server.listen()
        with closing(Agents(server.url, tmp_path_factory.mktemp("pool"))) as agents:
            server.do = steered(agents).do
            yield server


@pytest.fixture
def host(shared):
    yield shared
    shared.do("controls.carry_on(); controls.throttle(frozen=False); controls.stop_by(None)")


def gated(server, tmp_path, before="true", **options):
    """A job that runs until the file ``go`` exists, and its process."""
    wait = f"until test -e {tmp_path}/go; do sleep 0.05 & wait; done"
    attempt = server.add(f"{before}; echo $$ > {tmp_path}/pid; {wait}", **options)
    return attempt, pid_in(tmp_path / "pid")


def said(server, trouble):
    return eventually(lambda: (last := server.syncs[-1]).trouble == trouble and last)


def test_suspending_freezes_jobs_hands_back_the_queue_and_tells_the_server(host, tmp_path):
    with host.changed:
        running = host.add(f"echo $$ > {tmp_path}/pid; exec sleep 60", cpus=2)
        queued = host.add("true")
    pid = pid_in(tmp_path / "pid")

    host.do("controls.suspend('in_use')")

    eventually(lambda: is_frozen(pid))
    assert host.report(queued).outcome is Outcome.RETURNED
    request = said(host, wire.IN_USE)
    assert ([held.attempt for held in request.held], request.free_cpus) == ([running], 0)
    host.do("controls.carry_on()")
    assert not is_frozen(pid)
    said(host, "")
    host.stop(running)


def test_frozen_time_does_not_count_and_a_throttle_does_not_undo_a_suspension(host, tmp_path):
    attempt, pid = gated(host, tmp_path, limits=Limits(seconds=10))
    host.do("controls.throttle(frozen=True); controls.suspend('in_use')")
    eventually(lambda: is_frozen(pid))
    host.do("controls.throttle(frozen=False)")
    assert is_frozen(pid)
    (tmp_path / "go").touch()

    host.do("time.monotonic = lambda before=time.monotonic: before() + 11")
    host.do("time.sleep(0.5); controls.carry_on()")  # The limits are looked at meanwhile.

    assert host.report(attempt).exit_code == 0
    assert host.report(attempt).elapsed_seconds < 10


def test_no_job_starts_in_a_throttles_pause_and_the_server_is_not_told(host):
    host.do("controls.throttle(frozen=True)")
    attempt = host.add("true")
    eventually(lambda: attempt in host.live)

    host.do("time.sleep(0.2); controls.describe(msgspec.structs.replace(machine, name='new'))")

    request = eventually(lambda: (last := host.syncs[-1]).machine and last)
    assert (request.machine.name, request.trouble) == ("new", "")
    assert wire.Held(attempt, started=False) in request.held
    host.do("controls.throttle(frozen=False)")
    assert host.report(attempt).exit_code == 0


@pytest.mark.parametrize(
    "order",
    [
        "controls.suspend('off_hours'); controls.evict()",
        "steering.LONGEST_SUSPENSION_SECONDS = 0.1; controls.suspend('in_use')",
    ],
    ids=["told", "at length"],
)
def test_a_suspended_job_is_thawed_to_hear_that_it_is_evicted(host, tmp_path, order):
    save = "trap 'sleep 0.3; printf last > state; exit' TERM"
    attempt, _ = gated(host, tmp_path, save, resuming=host.resuming("state"))

    host.do(f"{order}; steering.LONGEST_SUSPENSION_SECONDS = 600")

    assert host.report(attempt).outcome is Outcome.INTERRUPTED
    assert host.files(host.report(attempt)) == {"state": b"last"}


def test_a_job_that_runs_before_its_process_is_known_is_still_asked_to_save(host, tmp_path):
    host.do(SLOW_TO_NOTICE)
    save = "trap 'printf last > state; exit' TERM"
    attempt, _ = gated(host, tmp_path, save, resuming=host.resuming("state"))

    host.do("controls.evict()")

    assert host.files(host.report(attempt)) == {"state": b"last"}


def test_a_jobs_time_counts_from_before_its_process_is_known(host):
    host.do(SLOW_TO_NOTICE)

    assert host.run("sleep 0.3").elapsed_seconds >= 0.3


def test_the_server_hears_when_the_host_must_stop_and_when_it_need_not(host):
    host.do("controls.stop_by(time.monotonic() + 1000)")
    host.run("true")
    assert 900 < host.syncs[-1].seconds_left <= 1000

    host.do("controls.stop_by(None)")

    eventually(lambda: host.syncs[-1].seconds_left is None)


def test_draining_finishes_what_has_started_delivers_it_and_leaves(server, agents, tmp_path):
    agent = steered(agents)
    running, _ = gated(server, tmp_path, "head -c 20000 /dev/zero > out", outputs=["out"])
    queued = server.add("true", cpus=2)
    eventually(lambda: queued not in [work.attempt for work in server.waiting])

    agent.do("controls.drain()")
    said(server, wire.DRAINING)
    late = server.add("true")
    server.faults["outputs"].append(503)
    (tmp_path / "go").touch()

    assert agent.wait(15) == 0
    assert server.files(server.reports[running]) == {"out": bytes(20_000)}
    assert server.reports[queued].outcome is Outcome.RETURNED
    assert [work.attempt for work in server.waiting] == [late]
    assert (server.syncs[-1].trouble, server.syncs[-1].held) == (wire.LEFT, [])
    assert not list((agents.work / "attempts").iterdir())


def test_an_idle_agent_leaves_but_not_while_it_has_a_job(server, agents):
    attempt = server.add("sleep 0.6")

    assert steered(agents, idle_seconds=0.1).wait(15) == 0

    assert server.reports[attempt].exit_code == 0
    assert not any(request.trouble for request in server.syncs if request.held or request.reports)
    assert server.syncs[-1].trouble == wire.LEFT


def test_near_its_wall_time_an_agent_saves_what_it_can_and_leaves(server, agents, tmp_path):
    plain = server.add(f"touch {tmp_path}/plain; sleep 60")
    agent = steered(agents, "--wall-time", "1h")
    save = "trap 'printf last > state; exit' TERM"
    resumable, pid = gated(server, tmp_path, save, resuming=server.resuming("state"))
    eventually((tmp_path / "plain").exists)

    agent.do("skip(steering, 3525)")

    assert agent.wait(15) == 0
    assert 3500 < server.syncs[0].seconds_left <= 3525
    assert server.reports[plain].outcome is Outcome.INTERRUPTED
    assert server.files(server.reports[resumable]) == {"state": b"last"}
    assert server.syncs[-1].trouble == wire.LEFT
    assert is_dead(pid)


def test_a_throttled_host_offers_only_the_time_that_its_jobs_will_get(server, agents):
    agents.start("--wall-time", "1h", "--cpu-percent", "10")

    assert 350 < eventually(lambda: server.syncs)[0].seconds_left <= 352.5


def test_an_agent_that_is_stopped_with_nothing_to_report_says_that_it_left(server, agents):
    agent = agents.start()
    eventually(lambda: server.syncs)

    agent.terminate()

    assert agent.wait(15) == 0
    assert server.syncs[-1].trouble == wire.LEFT
