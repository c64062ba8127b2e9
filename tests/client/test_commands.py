import io
import json
import subprocess
import sys

import pytest

from batchyard.cli.program import program
from tests.client.loopback import INNER, a_batch, a_file, a_job, a_preview, page

USAGE = {"kind": "batch", "id": 7, "name": "fits", "bytes": 3000, "frees_bytes": 2000} | {
    f"{kind}_bytes": 600 for kind in ("input", "output", "log", "package", "upload")
}
ME = {"username": "ada", "used_bytes": 3000, "quota_bytes": 10_000, "usage": [USAGE]}


def test_everything_after_the_dashes_is_the_command(cli, server):
    server.on("POST", "batches/preview/", a_preview(warnings=["No host has 64 CPUs."]))
    server.on("POST", "batches/", a_batch(counts={"waiting": 1000}))

    run = cli("submit", "--param", "a=b=007", "--no-unpack", "--", "x", "--json", "--", "; rm x")

    assert server.requests[-1].batch == {
        "params": {"a": "b=007"},
        "command": ["x", "--json", "--", "; rm x"],
        "unpack": False,
    }
    assert "Submitted batch 7 “fits”: 1,000 jobs." in run.out
    assert "No host has 64 CPUs." in run.err


def test_dry_run_shows_the_consequences_and_submits_nothing(cli, server):
    commands = [{"name": "1", "command": ["echo", "a b"]}]
    server.on("POST", "batches/preview/", a_preview(jobs=3, commands=commands, charged_bytes=2500))

    run = cli("submit", "--dry-run", "--", "echo", "a b")

    assert all(words in run.out for words in ("3 jobs", "echo 'a b'", "2.5 kB"))
    assert server.seen("POST", "batches/") == []


@pytest.mark.parametrize(("host", "words"), [("lab-1", "about 1,200 items"), (None, "would wait")])
def test_dry_run_shows_where_a_pipelines_stages_would_go(cli, server, write, host, words):
    stages = [{"name": "read", "command": ["cat", "a b"], "host": host, "feeds": ["x", "y"]}]
    server.on("POST", "batches/preview/", a_preview(stages=stages, items_per_second=1234.5))

    run = cli("submit", str(write("pipeline.toml", "[stages.read]")), "--dry-run")

    assert f"read {host or ''} x, y cat 'a b'".split() in map(str.split, run.out.splitlines())
    assert words in run.out


@pytest.mark.parametrize(
    ("end", "code"),
    [
        (a_batch("finished", {"succeeded": 2}), 0),
        (a_batch("finished", {"succeeded": 1, "failed": 1}), 1),
        (a_batch("cancelled", {"succeeded": 1, "cancelled": 1}), 1),
        (a_batch("rejected"), 1),
    ],
)
def test_wait_exits_0_only_if_every_job_succeeded(cli, server, end, code):
    server.on("GET", "batches/7/", a_batch(), a_batch(reason="No host is online."), end)
    server.on("GET", "batches/7/failures/", page())

    run = cli("wait", "7", "--json")

    assert (run.code, json.loads(run.out)) == (code, end)


def test_wait_tells_the_story_once_and_what_to_do_next(cli, server):
    preparing = a_batch("preparing", progress={"fraction": 0.5, "message": "splitting"})
    stuck = a_batch(reason="No host is online.", reason_code="no_host")
    end = a_batch("finished", {"failed": 9}, prepared={"parts": 9})
    server.on("GET", "batches/7/", preparing, preparing, stuck, stuck, end)
    group = {"count": 1, "sample": "run 1", "line": "", "reason": "Out of memory."}
    server.on("GET", "batches/7/failures/", page(group))

    run = cli("wait", "7")

    assert run.err == "Preparing: 50% splitting\nNo host is online.\n"
    for words in ('{"parts": 9}', "run 1: Out of memory.", "8 more", "batchyard logs 7 'run 1'"):
        assert words in run.out


@pytest.mark.parametrize(("seconds", "told"), [(3600, ""), (0, "Busy.\n")])
def test_wait_calls_the_pool_busy_only_once_that_lasts(cli, server, monkeypatch, seconds, told):
    monkeypatch.setattr("batchyard.cli.waiting.BUSY_SECONDS", seconds)
    busy = a_batch(reason="Busy.", reason_code="hosts_busy")
    server.on("GET", "batches/7/", busy, busy, busy, a_batch("finished", {"succeeded": 1}))

    run = cli("wait", "7")

    assert run.err == told
    assert "batchyard fetch 7 results-7" in run.out


def test_json_list_joins_all_pages_from_our_own_server(cli, server):
    first = page(a_job("1"), next=INNER + "batches/7/jobs/?cursor=abc")
    server.on("GET", "batches/", page(a_batch()))
    server.on("GET", "batches/7/jobs/", first, page(a_job("2")))

    run = cli("jobs", "last", "--json")

    assert json.loads(run.out) == page(a_job("1"), a_job("2"))
    assert server.requests[-1].query == {"cursor": "abc"}


def test_users_text_stays_text_in_tables(cli, server):
    server.on("GET", "batches/7/", a_batch())
    server.on("GET", "batches/7/jobs/", page(a_job("007", reason="\x1b[2J\nfake\x9b\u202e")))

    _, row = cli("jobs", "7").out.splitlines()

    assert row.split() == ["007", "succeeded", r"\x1b[2J\nfake\x9b\u202e"]


def test_logs_are_those_of_the_last_attempt(cli, server):
    log = a_file("stderr", b"boom\n", kind="stderr")
    attempts = [
        {"id": 1, "number": 1, "state": "lost", "host": "h1", "files": []},
        {"id": 2, "number": 2, "state": "failed", "host": "h2", "exit_code": 3, "files": [log]},
    ]
    server.on("GET", "batches/7/", a_batch())
    server.on("GET", "batches/7/jobs/run%201/", a_job("run 1", attempts=attempts))
    server.on("GET", "files/1", b"boom\n")

    assert "on h2: failed, exit code 3.\n\n==> stderr <==\nboom" in cli("logs", "7", "run 1").out
    assert cli("logs", "7", "run 1", "--only", "stderr").out == "boom\n"
    assert "printed nothing" in cli("logs", "7", "run 1", "--attempt", "1").out


@pytest.mark.parametrize(("answer", "deleted"), [("y\n", True), ("n\n", False), ("", False)])
def test_delete_names_what_is_lost_and_asks(cli, server, monkeypatch, answer, deleted):
    server.on("GET", "batches/7/", a_batch(counts={"succeeded": 12}))
    server.on("GET", "me/", ME)
    server.on("DELETE", "batches/7/", (204, b"", {}))
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))

    run = cli("delete", "7", "--json")

    assert "12 succeeded" in run.err
    assert "frees 2 kB" in run.err
    assert bool(server.seen("DELETE", "batches/7/")) == (run.code == 0) == deleted
    assert json.loads(run.out).get("deleted", False) == deleted


def test_quota_shows_the_total_and_what_each_item_would_free(cli, server):
    server.on("GET", "me/", ME)

    total, _, row, _ = cli("quota").out.splitlines()

    assert total == "You use 3 kB of 10 kB (30%); 7 kB is free."
    assert row.endswith("2 kB")


def test_packages_now_waits_for_the_new_package(cli, server):
    package = {"number": 1, "created_at": "2026-03-01T12:00:00Z", "jobs": 2, "size": 9, "url": "u"}
    server.on("GET", "batches/7/", a_batch(counts={"succeeded": 2}))
    server.on("POST", "batches/7/packages/", (202, {}, {}))
    server.on("GET", "batches/7/packages/", page(), page(), page(), page(package))

    assert json.loads(cli("packages", "7", "--now", "--json").out) == page(package)


@pytest.mark.parametrize("name", program.commands)
def test_every_command_takes_json(cli, name):
    assert "--json" in cli(name, "--help").out


def test_importing_the_package_or_the_cli_loads_no_more_than_it_needs():
    script = (
        "import sys, batchyard.names; print('requests' in sys.modules);"
        "import batchyard.cli; print('batchyard.agent' in sys.modules, 'django' in sys.modules)"
    )

    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"False"] * 3
