"""The guide to warm workers, followed to the letter."""

from tests.e2e.site import wait_for
from tests.guides import Guide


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
