"""Whatever one submitter or a few hundred dead connections do, the others are served.

One web process takes it all, and never times a client out, so that only the design can help.
"""

import hashlib
import socket
import threading
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import requests

from portal.serving.web import SLOW_SEATS
from tests.e2e.site import PATIENCE, Site, wait_for

BIG = 12_000_000  # More than the kernel buffers.
HOOKS = """
import time
def prepare_batch(batch):
    batch.progress(0.5)
    time.sleep(batch.params["pause"])
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    env = {"BATCHYARD_WEB_WORKERS": "1", "BATCHYARD_STALL_TIMEOUT": "1h"}
    with Site(tmp_path_factory.mktemp("hindrances"), env) as site:
        (app := site.folder / "app").mkdir()
        (app / "app.toml").write_text(
            'name = "pauses"\ncommand = ["echo", "done"]\nparams.pause.type = "integer"'
        )
        (app / "hooks.py").write_text(HOOKS)
        site.manage("addapp", app)
        token, bystander = site.add_user("heavy", "--scripts"), site.add_user("bystander")
        site.start_agent()
        yield SimpleNamespace(site=site, token=token, bystander=bystander, url=site.url)
        site.verify()
        assert "Traceback" not in site.server.output


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def assert_served(lab, token):
    """A batch is prepared by a hook, dispatched and fetched, and a page is shown."""
    with lab.site.client(token) as client:
        batch = client.submit(app="pauses", params={"pause": 0}, array="1-3").wait(timeout=PATIENCE)
        assert [result.stdout for result in batch.as_completed()] == ["done\n"] * 3
    assert "<form" in requests.get(f"{lab.url}/admin/login/", timeout=PATIENCE).text


def test_one_submitters_slow_hooks_delay_nobody_else(lab):
    with lab.site.client(lab.token) as client:
        slow = [client.submit(app="pauses", params={"pause": 3600}) for _ in range(20)]
        wait_for(lambda: any(b.refresh().progress["fraction"] for b in slow), "a slow hook")

        assert_served(lab, lab.bystander)

        assert {batch.refresh().state for batch in slow} == {"preparing"}
        for batch in slow:
            batch.delete()


def test_one_submitters_flood_is_refused_and_the_others_are_served(lab):
    answers, over = Counter(), threading.Event()

    def flood():
        with requests.Session() as session:
            while not over.is_set():
                answer = session.get(f"{lab.url}/api/v1/me/", headers=bearer(lab.token))
                answers[answer.status_code, "Retry-After" in answer.headers] += 1

    with ThreadPoolExecutor(100) as pool:
        flooders = [pool.submit(flood) for _ in range(100)]
        try:
            wait_for(lambda: answers[429, True], "the flood to be refused")
            assert_served(lab, lab.bystander)
        finally:
            over.set()

    assert [flooder.exception() for flooder in flooders] == [None] * 100
    assert answers.keys() == {(200, False), (429, True)}
    assert_served(lab, lab.token)


def head(method, path, token, **headers):
    fields = bearer(token) | {"Host": "localhost"} | headers
    lines = [f"{name.replace('_', '-')}: {value}" for name, value in fields.items()]
    return "\r\n".join([f"{method} {path} HTTP/1.1", *lines, "", ""]).encode()


def host_with_attempt(lab, client):
    """The credential of a host that has been given a job with a big input, and that attempt."""
    (big := lab.site.folder / "big").write_bytes(bytes(BIG))
    machine = {"name": "stalls", "platform": "x86_64-pc-linux-gnu", "cpus": 999}
    machine |= {"memory_bytes": 10**12, "allow_scripts": True}
    enrolment = lab.site.manage("addhost").stdout.split()[-1]

    def post(route, token, **body):
        url = f"{lab.url}/dispatch/v1/{route}"
        return requests.post(url, json={"version": 1} | body, headers=bearer(token)).json()

    credential = post("enrol/", enrolment, machine=machine)["credential"]
    client.submit(command="true", files=[big], cpus=999)
    room = {"free_cpus": 999, "free_memory_bytes": 10**12}
    [work] = wait_for(
        lambda: post("sync/", credential, request_id=uuid.uuid4().hex, **room)["work"]
    )
    return credential, work["attempt"]


def stalls(lab, client):
    """The starts of requests that never end: those that send, and those that receive."""
    [result] = client.submit(command=f"head -c {BIG} /dev/zero").as_completed()
    credential, attempt = host_with_attempt(lab, client)
    sha256, files = hashlib.sha256(bytes(BIG)).hexdigest(), f"/dispatch/v1/attempts/{attempt}"
    tus = {"Tus-Resumable": "1.0.0", "Upload-Length": "1000000"}
    made = requests.post(f"{lab.url}/api/v1/uploads/", headers=bearer(lab.token) | tus)

    def half(method, path, token, kind, **headers):
        return head(method, path, token, Content_Type=kind, Content_Length=10**6, **headers) + b"--"

    upload = urlsplit(made.headers["Location"]).path
    sending = [
        b"",
        head("GET", "/api/v1/me/", lab.token)[:40],
        half("POST", "/api/v1/batches/", lab.token, "application/json"),
        half("POST", "/api/v1/batches/", lab.token, "multipart/form-data; boundary=b"),
        half("PATCH", upload, lab.token, "application/offset+octet-stream", Upload_Offset=0, **tus),
        half("POST", "/dispatch/v1/sync/", credential, "application/json"),
        half("PUT", f"{files}/outputs/{sha256}?kind=stdout", credential, "text/plain"),
    ]
    receiving = [
        head("GET", urlsplit(result.files[0]["url"]).path, lab.token),
        head("GET", f"{files}/inputs/{sha256}", credential),
    ]
    return sending, receiving


def state_of(connection):
    connection.setblocking(False)
    with suppress(ConnectionError):
        try:
            return connection.recv(12, socket.MSG_PEEK) or "cut"
        except BlockingIOError:
            return "waiting"
    return "cut"


def test_more_stalled_transfers_than_there_are_threads_stop_nothing(lab):
    def begin(start):
        connection = connections.enter_context(socket.socket())
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.settimeout(PATIENCE)
        connection.connect(("127.0.0.1", urlsplit(lab.url).port))
        connection.sendall(start)
        return connection

    with lab.site.client(lab.token) as client, ExitStack() as connections:
        sending, receiving = stalls(lab, client)
        senders = []
        for _ in range(45):
            senders += map(begin, sending)
            assert [begin(start).recv(12) for start in receiving] == [b"HTTP/1.1 200"] * 2

        assert_served(lab, lab.bystander)
        assert_served(lab, lab.token)

        states = Counter(map(state_of, senders))
        assert states.keys() == {"waiting", "cut"}
        assert SLOW_SEATS / 2 <= states["waiting"] <= SLOW_SEATS
