"""Cancelling, retrying and deleting, against real jobs."""

from contextlib import suppress
from pathlib import Path

import psutil

from tests.e2e.site import alive, wait_for


def is_sleep(process):
    with suppress(psutil.NoSuchProcess):
        return process.name() == "sleep"


def test_cancel_stops_running_jobs_and_leaves_no_process(live, cli, sdk):
    def sleepers():
        everything = [child for agent in live.agents for child in agent.descendants()]
        return list(filter(is_sleep, alive(everything)))

    batch = sdk.submit(command=["sh", "-c", "sleep 3600 & sleep 3600"], array="1-10")
    wait_for(lambda: batch.refresh().counts["running"] >= 4 and len(sleepers()) == 8, "jobs")
    running = sleepers()

    cli("cancel", "last")

    wait_for(lambda: not alive(running) and not sleepers(), "the jobs to end")
    assert batch.refresh().counts["cancelled"] == 10


def test_retry_runs_only_what_failed_and_delete_frees_the_bytes(cli, sdk):
    used_before = sdk.me()["used_bytes"]
    mended = Path("mended").absolute()
    script = f"echo ran; test {{index}} != 2 || test -e '{mended}'"
    first = cli("submit", "--array", "1-3", "--wait", "--", "sh", "-c", script, check=False)
    assert first.returncode == 1
    batch = sdk.batch("last")
    before = [len(batch.job(name)["attempts"]) for name in "123"]

    mended.touch()
    cli("retry", "last")
    cli("wait", "last")

    after = [len(batch.job(name)["attempts"]) for name in "123"]
    assert [new > old for old, new in zip(before, after, strict=True)] == [False, True, False]
    assert cli("logs", "last", "2", "--only", "stdout").stdout == "ran\n"
    cli("delete", "last", "--yes")
    wait_for(lambda: sdk.me()["used_bytes"] == used_before, "the bytes to come back")
