import os

import pytest

from batchyard.agent.cache import LINK_BYTES
from batchyard.wire import Outcome
from tests.agent.fake_dispatch import sha256
from tests.agent.harness import eventually


@pytest.fixture
def big(pool):
    pool.downloads.clear()
    return os.urandom(LINK_BYTES)


def read_back(server, content):
    return server.files(server.run("cp in out", files={"in": content}, outputs=["out"]))["out"]


def test_inputs_keep_their_inner_paths(pool):
    files = {"données/a b.txt": b"small ", "x/y/z": b"z" * 50_000, "empty": b""}

    report = pool.run(["cat", *files], files=files)

    assert pool.files(report)["stdout"] == b"".join(files.values())


def test_big_input_is_downloaded_once_and_never_copied(pool, big):
    attempts = [pool.add(["ls", "-i", "in"], files={"in": big}) for _ in range(4)]

    inodes = {int(pool.files(pool.report(a))["stdout"].split()[0]) for a in attempts}

    assert inodes == {(pool.work / "cache" / sha256(big)).stat().st_ino}
    assert pool.downloads == [0]


@pytest.mark.parametrize(
    "spoil",
    [
        "echo x >> in",
        "touch -r in then; printf spoiled | dd of=in conv=notrunc; sleep 0.02; touch -r then in",
        "mv in moved; echo x > moved",
    ],
)
def test_job_cannot_spoil_an_input_for_the_next(pool, big, spoil):
    assert pool.run(f"chmod u+w in; {spoil}", files={"in": big}).exit_code == 0

    assert read_back(pool, big) == big


def test_big_input_can_be_an_output(pool, big):
    assert pool.files(pool.run(["true"], files={"in": big}, outputs=["in"])) == {"in": big}


def test_result_from_an_input_spoiled_meanwhile_is_not_trusted(server, agents, big, tmp_path):
    agents.start()
    wait = f"until [ -e {tmp_path}/{{}} ]; do sleep 0.01; done"
    reader = server.add(f"touch {tmp_path}/a; {wait.format('b')}", files={"in": big})
    server.add(f"{wait.format('a')}; chmod u+w in; : > in; touch {tmp_path}/b", files={"in": big})

    assert server.report(reader).outcome is Outcome.HOST_ERROR


def test_broken_download_resumes(pool, big):
    pool.cut_next_download = True

    assert read_back(pool, big) == big
    assert pool.downloads == [0, len(big) // 2]


def test_attempt_that_is_no_longer_ours_is_dropped(pool, big):
    pool.faults["inputs"].append(409)

    attempt = pool.add(["true"], files={"in": big})

    eventually(lambda: pool.refusals["inputs"])
    assert eventually(lambda: not (pool.work / "attempts" / attempt).exists())
    pool.run(["true"])
    assert attempt not in pool.reports


def test_input_with_the_wrong_hash_never_reaches_a_job(server, agents):
    attempt = server.add(["cat", "in"], files={"in": b"right"})
    server.blobs[sha256(b"right")] = b"wrong"

    agents.start()

    report = server.report(attempt)
    assert (report.outcome, report.files) == (Outcome.HOST_ERROR, [])
    assert "SHA-256" in report.detail


def test_cache_drops_the_least_recently_used(server, agents):
    agents.start("--cache-size", "250kB")
    first, second, third = (os.urandom(100_000) for _ in range(3))

    for content in (first, second, first, third):
        server.run(["true"], files={"in": content})

    assert {path.name for path in (agents.work / "cache").iterdir()} == {
        sha256(first),
        sha256(third),
    }
    assert len(server.downloads) == 3


def test_agent_offers_nothing_to_peers_unless_its_owner_says_so(pool, big):
    read_back(pool, big)

    assert {request.peer for request in pool.syncs} == {None}
