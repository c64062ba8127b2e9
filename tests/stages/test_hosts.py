"""What befalls a stage's host: its owner's wishes, a freeze, a stop."""

import signal
import socket
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from batchyard.agent.peers.links import Broken, Link
from batchyard.relays import PeerFault, PeerSource
from batchyard.stages import subject
from batchyard.wire import Outcome
from tests.agent.harness import is_dead, is_frozen, pid_in
from tests.e2e.site import wait_for
from tests.stages.conductor import Host, Pipeline, peers
from tests.stages.test_flowing import numbers

IMPATIENT = "links.BEAT_SECONDS, links.SILENT_SECONDS = 0.1, 0.8"


def test_a_frozen_host_is_told_from_a_busy_stage_and_wakes_to_do_no_harm(tmp_path):
    def in_one_run(condition):
        """On a loaded machine, either host may really be silent for so short a time."""
        if any(stage.status.cut_off for stage in pipeline.stages):
            pipeline.again()
        return condition()

    with peers(tmp_path, IMPATIENT, IMPATIENT) as (near, far), closing(Pipeline(near)) as pipeline:
        source, last = pipeline.stage("seq 5000"), pipeline.stage("cat")
        busy = f"until [ -e {tmp_path}/go ]; do sleep 0.05; done; cat"
        (middle := source.to(pipeline.stage(busy, on=far))).to(last)
        pipeline.start()
        wait_for(lambda: in_one_run(lambda: middle.taken and middle.meter.seconds > 1.2))

        far.agent.send_signal(signal.SIGSTOP)
        try:
            wait_for(lambda: (source.status.cut_off, last.status.cut_off) == ([0], [1]), "both")
            pipeline.halt()
            (tmp_path / "go").touch()
        finally:
            far.agent.send_signal(signal.SIGCONT)
        pipeline.run()

        wait_for(lambda: in_one_run(lambda: last.attempt in near.reports), "the end")
        assert last.lines() == numbers(5000)


def test_stopped_stages_leave_no_process_thread_or_descriptor(pipeline, hosts, far, tmp_path):
    source = pipeline.stage(f"echo $$ > {tmp_path}/source; exec yes > out", live=True)
    last = pipeline.stage(f"echo $$ > {tmp_path}/last; exec sleep 600", on=far)
    source.to(pipeline.stage("cat", on=far), "out").to(last, to_pipe="in")
    pipeline.start()
    pids = [pid_in(tmp_path / name) for name in ("source", "last")]
    wait_for(lambda: last.taken and all(map(_held_for_stages, hosts)), "items")
    threads = _threads(far)

    pipeline.close()

    wait_for(lambda: all(map(is_dead, pids)), "the programs to end")
    wait_for(lambda: not any(map(_held_for_stages, hosts)), "the descriptors to be closed")
    wait_for(lambda: not any(stage.folder.exists() for stage in pipeline.stages), "the folders")
    wait_for(lambda: len(threads - _threads(far)) >= 4, "each stage's two threads to end")


def _held_for_stages(host):
    agent, names = psutil.Process(host.agent.pid), []
    for descriptor in Path(f"/proc/{agent.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            names.append(str(descriptor.readlink()))
    server = urlsplit(host.url).port
    edges = [c for c in agent.net_connections() if c.raddr and c.raddr.port != server]
    return [*edges, *(name for name in names if "attempts" in name or "eventpoll" in name)]


def _threads(host):
    return set(Path(f"/proc/{host.agent.pid}/task").iterdir())


def test_more_edges_than_a_listener_takes_callers_all_connect(pipeline, far):
    source, last = pipeline.stage("seq 40", writes={"deals": True}), pipeline.stage("cat", on=far)
    for _ in range(40):
        source.to(last)

    pipeline.start()

    assert sorted(last.lines(), key=int) == numbers(40)


def test_a_sender_that_cannot_be_reached_is_told_of(pipeline, far, monkeypatch):
    last = pipeline.stage("yes", on=far).to(pipeline.stage("cat"))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(far, "source", lambda _: PeerSource(1, *deaf.getsockname(), "grant"))

        pipeline.start()

        assert wait_for(lambda: last.status.cut_off) == [0]


def test_a_call_for_a_stage_that_is_not_there_is_refused(far):
    wait_for(lambda: far.syncs, "the host")
    link = Link.to(far.source(subject(10**6, 1, 0)), "127.0.0.1")

    with closing(link), pytest.raises(Broken, match="does not have the stage") as refusal:
        link.receive()

    assert refusal.value.fault is PeerFault.REFUSED


def test_the_owner_throttles_each_program_and_an_eviction_ends_it(tmp_path):
    with closing(Host(tmp_path, "--cpu-percent", "50")) as host, closing(Pipeline(host)) as line:
        source = line.stage("while echo item; do sleep 0.02; done")
        last = source.to(line.stage(f"echo $$ >> {tmp_path}/pids; exec cat > /dev/null"))
        line.start()
        wait_for(lambda: last.taken, "items")
        pid_in(tmp_path / "pids")
        line.save()
        wait_for(lambda: len((tmp_path / "pids").read_text().split()) == 2, "the second program")
        pid = int((tmp_path / "pids").read_text().split()[1])
        wait_for(lambda: is_frozen(pid), "a freeze")
        wait_for(lambda: not is_frozen(pid), "a thaw")

        host.evict(last.attempt)

        assert last.report.outcome is Outcome.INTERRUPTED
        assert is_dead(pid)
