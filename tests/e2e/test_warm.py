"""Warm workers on a running site, with their guide followed to the letter."""

import pytest

from tests.agent.warm import PROGRAM
from tests.e2e.site import wait_for
from tests.guides import Guide
from tests.runners.harness import need


def loads(batch):
    attempts = (batch.job(job["name"])["attempts"] for job in batch.jobs())
    return [each["load_seconds"] for tries in attempts for each in tries if each["load_seconds"]]


def test_the_model_is_loaded_once_a_slot_and_its_workers_end_with_the_batch(live, sdk, tmp_path):
    Guide("warm-workers.md").follow(live, live.token, tmp_path, "An example")

    scores = [(tmp_path / f"scores/{n}/score.txt").read_text() for n in range(1, 41)]
    assert scores == [f"{n * n}\n" for n in range(1, 41)]
    seconds = loads(sdk.batch("last"))
    assert 1 <= len(seconds) <= 4
    assert min(seconds) >= 1
    wait_for(lambda: not any(live.folder.glob("host-*/warm-workers/*")), "the workers' end")


def test_the_shell_loop_gives_the_same_warm_and_cold(live, sdk, tmp_path):
    Guide("warm-workers.md").follow(live, live.token, tmp_path, "In the shell")

    for warm in (True, False):
        command = ["sh", "square.sh", "{index}"]
        batch = sdk.submit(command=command, files="square.sh", array="1-9", warm=warm)

        printed = {int(job.name): int(job.stdout) for job in batch.as_completed(60)}
        assert printed == {n: n * n for n in range(1, 10)}
        assert bool(loads(batch)) == warm


@pytest.mark.parametrize("sandbox", [False, True], ids=["plain", "sandbox"])
def test_each_of_a_workers_jobs_sees_the_dataset(live, sdk, cli, tmp_path, sandbox):
    need("bwrap" if sandbox else "sh")
    (tmp_path / "db").mkdir()
    (tmp_path / "db/row").write_text("found")
    (tmp_path / "worker.sh").write_bytes(PROGRAM)
    cli("dataset", "add", "db", "db")
    agent = live.start_agent(1, name=f"solo-{sandbox}", sandbox=sandbox)
    keys = {"files": "worker.sh", "datasets": "db", "require": f'host.name == "solo-{sandbox}"'}

    batch = sdk.submit(command=["sh", "worker.sh", "cat db/row"], array="1-3", warm=True, **keys)

    printed = sorted(job.stdout for job in batch.as_completed(60))
    agent.stop()
    assert printed == ["found", "found", "loading\nfound"]
