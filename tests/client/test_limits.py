"""The SDK and the CLI obey 429 and 413, from the server or from a proxy in front of it."""

import time
from types import SimpleNamespace

import pytest

from batchyard import BatchyardError
from batchyard.sdk import patience
from tests.client.loopback import Tus, a_batch, a_preview, problem

TOO_LARGE_FOR_PROXY = 413, b"<h1>Request Entity Too Large</h1>", {}


def too_many(retry_after):
    return 429, b"", {"Retry-After": retry_after}


@pytest.fixture
def pauses(monkeypatch):
    """Those that the SDK has made, which take no time."""
    pauses = []
    clock = SimpleNamespace(sleep=pauses.append, monotonic=lambda: time.monotonic() + sum(pauses))
    monkeypatch.setattr(patience, "time", clock)
    return pauses


@pytest.mark.parametrize(
    ("retry_after", "least"), [("4", 4), ("3600", 15), ("Fri, 01 Jan 2100 00:00:00 GMT", 1)]
)
def test_a_submission_is_sent_again_after_retry_after(
    sdk, server, write, pauses, retry_after, least
):
    write("a", b"A")
    server.on("POST", "batches/preview/", a_preview(b"A"))
    server.on("POST", "batches/", too_many(retry_after), a_batch())

    assert sdk.submit(command="true", files="a").id == 7

    [pause] = pauses
    assert least <= pause <= least * 1.25
    assert server.seen("POST", "batches/")[1].parts("content") == [b"A"]


def test_the_cli_says_that_it_waits_and_gives_up_in_the_end(cli, server, pauses):
    server.on("GET", "batches/", too_many(15))

    done = cli("status")

    assert done.code == 1
    assert "too many requests" in done.err.splitlines()[-1]
    assert 120 <= sum(pauses) < 140


def test_the_servers_own_413_is_shown_and_not_sent_again(cli, server):
    server.on("POST", "batches/preview/", problem(413, "too_large", "Send a table instead."))

    done = cli("submit", "--", "true")

    assert (done.code, len(server.requests)) == (1, 1)
    assert "Send a table instead." in done.err


def behind_a_proxy(server, most_bytes):
    def limited(request, reply_to=server.reply_to):
        return TOO_LARGE_FOR_PROXY if len(request.body) > most_bytes else reply_to(request)

    server.reply_to = limited


def test_files_go_in_pieces_that_a_proxy_takes(sdk, server, write):
    content = bytes(range(250)) * 2000
    write("a", content)
    server.on("POST", "batches/preview/", a_preview(content))
    server.on("POST", "batches/", a_batch())
    tus = Tus(server)
    behind_a_proxy(server, 100_000)

    sdk.submit(command="true", files="a")

    assert tus.stored == content
    assert "upload" in server.seen("POST", "batches/")[0].batch["files"][0]


def test_a_proxy_that_takes_no_piece_is_an_error(sdk, server, write):
    write("a", bytes(200_000))
    server.on("POST", "batches/preview/", a_preview(bytes(200_000)))
    tus = Tus(server)
    behind_a_proxy(server, 10_000)

    with pytest.raises(BatchyardError, match="413"):
        sdk.submit(command="true", files="a")

    assert tus.stored is None
