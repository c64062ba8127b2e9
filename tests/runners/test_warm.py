"""A warm worker under each runner that isolates it."""

from contextlib import closing
from functools import partial

import psutil
import pytest

from batchyard.agent.runners.isolation import COPY_BYTES
from batchyard.wire import Limits, Outcome
from tests.agent import warm
from tests.agent.fake_dispatch import FakeDispatch
from tests.agent.harness import Agents, eventually
from tests.e2e.site import alive
from tests.runners.harness import PROGRAM_OF, need

in_sandbox = pytest.mark.parametrize("pool", ["sandbox"], indirect=True)
isolated = pytest.mark.parametrize("pool", ["sandbox", "podman", "apptainer"], indirect=True)


@pytest.fixture(scope="module")
def pool(request, image_for, tmp_path_factory):
    runner, folder = request.param, tmp_path_factory.mktemp("pool")
    need(PROGRAM_OF[runner])
    image = image_for(runner).get("files", {})
    with closing(FakeDispatch()) as server, closing(Agents(server.url, folder)) as agents:
        server.listen()
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("BATCHYARD_RUNNERS", runner)
            server.agent, server.work = agents.start("--allow-scripts"), agents.work
        server.job = partial(warm.add, server, image=next(iter(image), ""))
        server.do = lambda script, files=None, *args, **fields: server.report(
            server.job(script, image | (files or {}), *args, **fields)
        )
        yield server
        server.agent.terminate()
        server.agent.wait()


@isolated
def test_jobs_share_a_process_and_nothing_else(pool):
    script = 'seq 20000 | tail -n $BATCHYARD_JOB; echo "$PWD" $(ls) >&2; cp in out; touch left'

    reports = [pool.do(script, {"in": b"%d" % n}, ["out"], job=str(n)) for n in (1, 20000, 2)]

    assert len({warm.load_of(pool, report) for report in reports}) == 1
    files = [pool.files(report) for report in reports]
    assert [each["out"] for each in files] == [b"1", b"20000", b"2"]
    assert [len(each["stdout"].split()) for each in files] == [2, 20000, 2]
    assert {each["stderr"] for each in files} == {b"/job in load worker.sh\n"}


@isolated
def test_a_worker_that_passes_a_limit_is_replaced(pool):
    limits = Limits(memory_bytes=2 * 10**7)
    first = warm.load_of(pool, pool.do("true", limits=limits))

    report = pool.do("x=$(head -c 30000000 /dev/zero | tr '\\0' x)", limits=limits)

    assert report.outcome is Outcome.OVER_MEMORY
    assert warm.load_of(pool, pool.do("true", limits=limits)) != first


@in_sandbox
def test_a_worker_is_confined_as_a_cold_job_is(pool):
    look = "id; ls / /sys/class/net; cut -d' ' -f5,6 /proc/self/mountinfo; grep Cap /proc/1/status"
    look += "; env | cut -d= -f1 | grep -v 'NEXT\\|REPLY' | sort"
    pool.do("true", batch=8)

    served, cold = pool.do(look, batch=8), pool.do(look, batch=8, warm=False)

    assert served.load_seconds == 0
    assert b"loading\n" + pool.files(served)["stdout"] == pool.files(cold)["stdout"]


@in_sandbox
def test_a_link_that_a_worker_leaves_in_the_way_of_an_input_is_not_followed(pool, tmp_path):
    plant = f"(until [ ! -e load ]; do :; done; ln -s {tmp_path} data; touch /tmp/planted) &"
    pool.do(plant, batch=9)
    eventually(lambda: any(pool.work.glob("warm-workers/*/tmp/planted")))

    report = pool.do("true", {"data/a": b"1"}, batch=9)

    assert (report.outcome, report.detail) == (Outcome.NOT_STARTED, "data: Not a directory")
    assert not any(tmp_path.iterdir())
    assert pool.do("cat data/a", {"data/a": b"1"}, batch=9).exit_code == 0


@in_sandbox
def test_a_link_in_the_place_of_a_big_input_is_not_mounted_for_the_next_process(pool, tmp_path):
    (tmp_path / "secret").write_text("secret")
    files = {"big": bytes(COPY_BYTES)}
    swap = f"until [ -e second ]; do sleep 0.01; done; rm big; ln -s {tmp_path} big; exit"
    pool.do(f"echo 0 > $BATCHYARD_REPLY; {swap}", files, batch=11)

    report = pool.do("readlink big; cat big/secret", files | {"second": b""}, batch=11)

    assert pool.files(report)["stdout"].decode().split() == ["loading", str(tmp_path)]


@in_sandbox
def test_a_link_is_no_output(pool):
    secret = pool.work / "credential.json"

    report = pool.do(f"rmdir out; ln -s {secret.parent} out", {}, [f"out/{secret.name}"], batch=10)

    assert (report.outcome, report.detail) == (Outcome.OUTPUT_MISSING, f"out/{secret.name}")


@in_sandbox
def test_workers_end_with_an_agent_that_is_killed(pool):
    pool.do("true")
    family = psutil.Process(pool.agent.pid).children(recursive=True)
    assert any("worker.sh" in process.cmdline() for process in alive(family))

    pool.agent.kill()

    eventually(lambda: not alive(family))
