"""Following a job's logs, against a server whose job changes at every look."""

import json
import os
import sys
from base64 import b64encode

import pytest

from tests.client.loopback import HANG_UP, a_batch, a_job


def an_attempt(id, state, stdout=b"", stderr=b"", *, kept_from=0):
    logs = {"stdout": stdout, "stderr": stderr, "kept_from": kept_from}
    return {"id": id, "state": state, "host": f"host-{id}", "files": [], "logs": logs}


@pytest.fixture
def story(server):
    """Takes what each look at the job finds: its state, then its attempts."""
    now = {}

    def look(state, *attempts):
        def reply(request):
            now.update({attempt["id"]: attempt for attempt in attempts})
            listed = [a | {"number": n, "logs": None} for n, a in enumerate(attempts, 1)]
            return a_job("1", state, attempts=listed)

        return reply

    def log(request):
        attempt = now[int(request.route.split("/")[3])]
        whole = attempt["logs"][request.query["kind"]]
        start = max(int(request.query["since"]), min(attempt["logs"]["kept_from"], len(whole)))
        content = whole[start : start + 3]
        ended = attempt["state"] != "running" and start + len(content) == len(whole)
        return {"start": start, "content": b64encode(content).decode(), "ended": ended}

    def tell(*looks):
        server.on("GET", "batches/7/", a_batch())
        replies = (look(*each) if isinstance(each, tuple) else each for each in looks)
        server.on("GET", "batches/7/jobs/1/", *replies)
        for id in (1, 2, 3):
            server.on("GET", f"batches/7/attempts/{id}/log/", log)

    return tell


def followed(sdk, **options):
    logs = {}
    for chunk in sdk.batch(7).logs(1, follow=True, **options):
        logs[chunk.attempt["id"]] = logs.get(chunk.attempt["id"], b"") + chunk.content
    return logs


def test_following_waits_for_the_start_and_ends_with_the_job(cli, story, server):
    story(
        ("waiting",),
        ("waiting",),
        ("running", an_attempt(1, "running", b"Gr\xc3")),
        HANG_UP,
        HANG_UP,
        ("succeeded", an_attempt(1, "accepted", "Größe\r\n\x1b[0m".encode(), b"careful")),
    )
    stuck = a_batch(reason="No host is online.", reason_code="no_host_online")
    server.on("GET", "batches/7/", a_batch("preparing"), a_batch("preparing"), stuck)

    run = cli("logs", "-f", "7", "1")

    assert (run.code, run.out) == (0, "Größe\r\n\x1b[0m")
    assert run.err.splitlines() == [
        "Waiting for job “1” to start.",
        "No host is online.",
        "careful",
        "Job “1” has succeeded.",
    ]


def test_following_goes_on_through_later_attempts(cli, story):
    first, second = an_attempt(1, "failed", b"one\n"), an_attempt(2, "failed", b"two\n")
    story(
        ("running", an_attempt(1, "running", b"o")),
        ("waiting", first),
        ("failed", first, second, an_attempt(3, "failed", b"three\n")),
    )

    run = cli("logs", "-f", "7", "1")

    assert run.out == "one\ntwo\nthree\n"
    assert "on host-1: failed.\nFollowing attempt 2.\n" in run.err


def test_a_copy_is_followed_only_if_it_wins(sdk, story):
    running = ("running", an_attempt(1, "running", b"slow"), an_attempt(2, "running", b"fa"))

    story(running, ("succeeded", an_attempt(1, "accepted", b"slow!"), an_attempt(2, "cancelled")))
    assert followed(sdk) == {1: b"slow!"}

    won = an_attempt(2, "accepted", b"fast")
    story(running, ("succeeded", an_attempt(1, "cancelled", b"slow"), won))
    assert followed(sdk) == {1: b"slow", 2: b"fast"}


def test_a_lost_attempt_that_comes_back_repeats_nothing(sdk, story):
    story(
        ("waiting", an_attempt(1, "lost", b"before")),
        ("succeeded", an_attempt(1, "accepted", b"before, after")),
    )

    assert followed(sdk) == {1: b"before, after"}


def test_following_one_attempt_ends_with_it(sdk, story):
    story(
        ("running", an_attempt(1, "running", b"a")),
        ("running", an_attempt(1, "failed", b"ab"), an_attempt(2, "running", b"c")),
    )

    assert followed(sdk, attempt=1) == {1: b"ab"}


def test_following_a_job_that_is_cancelled_unstarted_ends(cli, story):
    story(("waiting",), ("cancelled",))

    assert cli("logs", "-f", "7", "1").err.endswith("Job “1” is cancelled.\n")


@pytest.mark.parametrize("flags", [["-f"], []])
def test_skipped_bytes_are_told_of_apart_from_the_log(cli, story, flags):
    running = an_attempt(1, "running", stderr=b"x" * 1200 + b"the end", kept_from=1200)
    story(("running", running), ("failed", running | {"state": "failed"}))

    run = cli("logs", "7", "1", "--only", "stderr", *flags)

    assert run.out == "the end"
    assert "1,200 bytes of stderr were skipped" in run.err


def test_without_following_a_running_job_shows_its_output_so_far(cli, story):
    story(("running", an_attempt(1, "running", b"step 1\n")))
    assert cli("logs", "7", "1").out.endswith("running.\n\n==> stdout <==\nstep 1\n")

    story(("running", an_attempt(1, "running")))
    assert "printed nothing yet" in cli("logs", "7", "1").out


def test_with_json_the_ended_job_is_alone_on_standard_output(cli, story):
    story(("waiting",), ("succeeded", an_attempt(1, "accepted", b"hello")))

    run = cli("logs", "-f", "7", "1", "--json")

    assert json.loads(run.out)["state"] == "succeeded"
    assert "hello" in run.err


def test_a_terminal_gets_text_that_cannot_steer_it(cli, story, monkeypatch):
    story(("succeeded", an_attempt(1, "accepted", "Größe 1%\r2%\x1b[2J".encode())))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)

    assert cli("logs", "-f", "7", "1").out == "Größe 1%\r2%\\x1b[2J"


def test_ctrl_c_is_quiet(cli, story, monkeypatch):
    def interrupted():
        raise KeyboardInterrupt
        yield

    story(("running", an_attempt(1, "running", b"so far")))
    monkeypatch.setattr("batchyard.sdk.logs.pauses", interrupted)

    run = cli("logs", "-f", "7", "1")

    assert (run.code, run.out, run.err) == (130, "so far", "")


def test_a_closed_pipe_ends_it_even_if_the_job_is_silent(cli, story, monkeypatch):
    story(("running", an_attempt(1, "running")))
    reader, writer = os.pipe()
    os.close(reader)

    with os.fdopen(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        run = cli("logs", "-f", "7", "1")

    assert (run.code, run.err) == (141, "")
