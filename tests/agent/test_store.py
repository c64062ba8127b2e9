"""Big files go by signed addresses, and through the server whenever those fail."""

import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from batchyard import wire
from batchyard.wire import Step, Transfer
from tests.agent.fake_dispatch import sha256

DATA = random.Random(0).randbytes(wire.DIRECT_BYTES)
COPY = {"command": "cp in out", "files": {"in": DATA}, "outputs": ["out"]}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.calls.append((self.headers, body))
        content = self.server.content if self.command == "GET" else b""
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_PUT = answer

    def log_message(self, *args):
        pass


@pytest.fixture
def store(server):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as store:
        store.calls, store.content = [], DATA
        store.url = server.redirect = f"http://127.0.0.1:{store.server_port}/file?signature=secret"
        threading.Thread(target=store.serve_forever, args=[0.01], daemon=True).start()
        yield store
        store.shutdown()


def test_files_go_past_the_server_and_the_store_sees_no_credential(server, agents, store, tmp_path):
    (tmp_path / ".netrc").write_text("default login someone password secret")
    spans = [(0, 1000), (1000, len(DATA) - 1000)]
    server.steps += [Transfer(Step.SEND, store.url, {"X-Signed": ""}, *span) for span in spans]
    server.steps += [Transfer(Step.WAIT), Transfer(Step.DONE)]
    server.uploads[sha256(DATA)] = b"as the store has it"
    agents.start()

    report = server.run(**COPY)

    assert (server.downloads, server.files(report)) == ([], {"out": b"as the store has it"})
    assert [body for _, body in store.calls] == [b"", DATA[:1000], DATA[1000:]]
    assert [headers["X-Signed"] for headers, _ in store.calls] == [None, "", ""]
    assert not any("Authorization" in headers for headers, _ in store.calls)


def test_a_store_that_cannot_be_reached_is_passed_over_and_its_address_not_logged(
    server, agents, store
):
    store.shutdown()
    store.server_close()
    server.steps.append(Transfer(Step.SEND, store.url, size=len(DATA)))
    agent = agents.start()

    assert server.files(server.run(**COPY)) == {"out": DATA}
    assert agent.said().count("go through the server") == 1
    assert "secret" not in agent.said()


def test_a_proxy_that_answers_for_the_store_costs_no_job(server, agents, store):
    store.content = b"Please sign in to the network."
    server.steps += 2 * [Transfer(Step.SEND, store.url, size=len(DATA))]
    agents.start()

    assert server.files(server.run(**COPY)) == {"out": DATA}
    assert len(store.calls) == 2


def test_a_server_from_before_signed_addresses_carries_the_files(pool):
    assert pool.files(pool.run(**COPY)) == {"out": DATA}
