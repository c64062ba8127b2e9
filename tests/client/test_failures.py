import json
import os
import socket
import subprocess
import sys

import pytest

from tests.client.loopback import a_batch, page, problem


def test_server_that_is_down_gets_one_line(cli, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("BATCHYARD_URL", f"http://127.0.0.1:{unused.getsockname()[1]}")
        monkeypatch.setenv("BATCHYARD_TOKEN", "secret")

        run = cli("submit", "--", "true")

    assert (run.code, run.out, run.err.count("\n")) == (1, "", 1)
    assert "Connection refused" in run.err


@pytest.mark.parametrize("url", ["portal", "ftp://x", "http://", "http://[", "http://x:port"])
def test_bad_address_is_explained(cli, url):
    assert json.loads(cli("login", url, "--token", "t", "--json").out)["code"] == "bad_url"


def test_first_command_says_how_to_log_in(cli):
    assert "batchyard login" in cli("status").err


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (b"<html>Welcome</html>", "does not answer like a Batchyard server"),
        ({"hello": 1}, "does not answer like a Batchyard server"),
        ((404, b"<html>No</html>", {}), "HTTP 404"),
        ((500, b"<html>Oops</html>", {}), "HTTP 500"),
        ((301, b"", {"Location": "https://127.0.0.1:1/api/v1/me/"}), "to https://127.0.0.1:1."),
    ],
)
def test_answer_that_is_not_from_batchyard_is_explained(cli, server, reply, words):
    server.on("GET", "me/", reply)

    run = cli("quota")

    assert run.code == 1
    assert words in run.err


def test_with_json_a_refusal_is_the_servers_problem(cli, server):
    server.on("POST", "batches/preview/", problem(400, "unknown_key", "Did you mean?"))

    run = cli("submit", "--json", "--", "true")

    assert (run.code, run.err) == (1, "")
    assert json.loads(run.out).items() >= problem(400, "unknown_key", "Did you mean?")[1].items()


@pytest.mark.parametrize(
    ("args", "code"),
    [
        (["submit", "batch.toml"], "missing_file"),
        (["submit", "."], "local_file"),
        (["submit", "--app", "a", "--param", "x"], "usage"),
        (["submit"], "usage"),
        (["wait", "7", "--timeout", "soon"], "usage"),
    ],
)
def test_with_json_local_faults_are_problems_too(cli, server, args, code):
    run = cli(*args, "--json")

    assert run.code != 0
    assert json.loads(run.out)["code"] == code


@pytest.mark.parametrize("expanded", [["a.dat", "b.dat"], ["a.dat", "b.dat", "c.dat"]])
def test_glob_that_the_shell_expanded_gets_the_advice_to_quote_it(cli, server, expanded):
    run = cli("submit", "--each", *expanded, "--", "wc", "{input}")

    assert "quote it: --each '" in run.err
    assert server.requests == []


def test_ctrl_c_leaves_the_batch_running_and_says_so(cli, server, monkeypatch):
    def interrupt(*args, **options):
        raise KeyboardInterrupt

    server.on("GET", "batches/7/", a_batch())
    monkeypatch.setattr("batchyard.sdk.Batch.wait", interrupt)

    run = cli("wait", "7")

    assert run.code == 130
    assert "carries on" in run.err


def test_input_that_ends_early_is_a_failure_and_no_interruption(cli, server, monkeypatch):
    def cut_short(*args, **options):
        raise EOFError("Ran out of input")

    monkeypatch.setattr("batchyard.sdk.Client.batch", cut_short)

    run = cli("wait", "7", "--json")

    assert (run.code, json.loads(run.out)["code"]) == (1, "input_ended")
    assert "Ran out of input" in run.out


def test_closed_pipe_ends_the_command_quietly(server):
    server.on("GET", "batches/", page(a_batch()))
    reader, writer = os.pipe()
    os.close(reader)

    run = subprocess.run(
        [sys.executable, "-m", "batchyard", "status"], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)

    assert (run.returncode, run.stderr) == (141, b"")
