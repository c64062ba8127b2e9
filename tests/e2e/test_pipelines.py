"""Pipelines on a site of their own, whose agents listen for one another."""

import pytest

from tests.e2e.site import PATIENCE, Site, wait_for
from tests.guides import Guide

PEER = ("--peer", "127.0.0.1")
SPARE = (*PEER, "--attribute", "spare=true")


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        site.token = site.add_user("submitter", "--scripts")
        site.start_agent(8, *PEER, name="left")
        site.start_agent(8, *PEER, name="right")
        yield site
        site.verify()
        assert not any("Traceback" in each.output for each in [site.server, *site.agents])


@pytest.fixture
def client(pool):
    with pool.client(pool.token) as client:
        yield client


def numbers(last):
    return [str(number) for number in range(1, last + 1)]


def printed(batch):
    """By all its parts and stages, in the order in which they ended."""
    results = list(batch.as_completed(PATIENCE))
    assert all(result.ok for result in results), batch.failures()
    return "".join(result.stdout for result in results).split()


def test_the_manuals_first_pipeline_counts_the_primes(pool, tmp_path):
    said = Guide("pipelines.md").follow(pool, pool.token, tmp_path, "A first pipeline")

    assert said.split()[-1] == "9592"


def test_a_file_that_deals_and_merges_runs_from_the_command_line(pool, tmp_path):
    (tmp_path / "pipeline.toml").write_text("""
        edges = [
            {from = "count", to = ["odd", "even"]},
            {from = ["odd", "even"], to = "sort"},
        ]
        [stages]
        count = {command = "seq 50000", deal = true, host = "left"}
        odd = {command = "sed s/$/.1/", host = "left"}
        even = {command = "sed s/$/.0/", host = "right"}
        sort = {command = "sort -n -o all.txt", outputs = ["all.txt"], host = "right"}
    """)

    pool.cli("submit", "pipeline.toml", "--wait", token=pool.token, cwd=tmp_path)
    pool.cli("fetch", "last", "results", token=pool.token, cwd=tmp_path)

    [found] = tmp_path.glob("results/**/all.txt")
    assert found.read_text().split() == [f"{n}.{n % 2}" for n in range(1, 50_001)]


def test_no_item_is_lost_or_repeated_when_a_host_is_killed(pool, client, tmp_path):
    """It has one stage of each of four pipelines."""
    doomed = pool.start_agent(4, *SPARE, name="doomed")
    count = f"for n in $(seq 20000); do echo $n; [ -e {tmp_path}/hurry ] || sleep 0.05; done"

    def submit(victim, live=False):
        stages = {
            "source": {"command": ["sh", "-c", count], "host": "left", "live": live},
            "middle": {"command": "cat", "host": "right"},
            "last": {"command": "cat", "host": "left"},
        }
        del stages[victim]["host"]
        stages[victim]["require"] = "host.spare"
        edges = [["source", "middle"], ["middle", "last"]]
        return client.submit(stages=stages, edges=edges, save_every="1s")

    batches = [submit("source"), submit("middle"), submit("last"), submit("last", live=True)]
    wait_for(lambda: all(batch.pipeline()["parts"] for batch in batches), "a part of each")

    doomed.kill()
    doomed.wait()
    pool.start_agent(4, *SPARE, name="heir")
    # It comes back unfit for the stages, which spares the wait for its lease.
    pool.start_agent(4, *PEER, name="doomed")
    (tmp_path / "hurry").touch()

    for batch in batches:
        assert printed(batch) == numbers(20_000)
        assert "heir" in [stage["host"] for stage in batch.pipeline()["stages"]]


def test_a_live_source_loses_nothing_by_a_pause_and_ends_when_it_is_closed(client, tmp_path):
    script = f"""trap 'echo $n > {tmp_path}/last; exit' TERM; n=$BATCHYARD_SAVED_ITEMS
    echo started >> {tmp_path}/starts; while :; do echo $((n += 1)); sleep 0.02; done"""
    stages = {
        "sense": {"command": ["sh", "-c", script], "live": True, "host": "left"},
        "record": {"command": "cat", "host": "right"},
    }
    batch = client.submit(stages=stages, edges=[["sense", "record"]])
    wait_for((tmp_path / "starts").exists, "the source to start")

    batch.pause()
    wait_for(lambda: batch.pipeline()["saves"], "the save of the pause")
    batch.resume()
    wait_for(lambda: (tmp_path / "starts").read_text() == "started\n" * 2, "its second start")
    batch.close()

    assert printed(batch) == numbers(int((tmp_path / "last").read_text()))


def test_a_stage_that_keeps_crashing_fails_the_pipeline_with_its_log(client):
    """Pinned, since a move between its edge's break and its report would add an attempt."""
    script = "read -r n; echo cannot digest $n >&2; exit 3"
    stages = {
        "count": {"command": "seq inf", "host": "left"},
        "crash": {"command": ["sh", "-c", script], "host": "right"},
    }
    batch = client.submit(stages=stages, edges=[["count", "crash"]])

    results = {result.name: result for result in batch.as_completed(PATIENCE)}

    assert not batch.refresh().ok
    assert results["crash"].stderr == "cannot digest 1\n"
    assert len(batch.job("crash")["attempts"]) == 3
    assert "crash" in str(batch.job("count")["reason"])


def test_a_live_source_loses_nothing_by_a_crash(client):
    script = "n=$BATCHYARD_SAVED_ITEMS; seq $((n + 1)) $((n + 500)); test $n != 0"
    stages = {
        "sense": {"command": ["sh", "-c", script], "live": True, "host": "left"},
        "record": {"command": "cat", "host": "right"},
    }

    batch = client.submit(stages=stages, edges=[["sense", "record"]])

    assert printed(batch) == numbers(1000)
