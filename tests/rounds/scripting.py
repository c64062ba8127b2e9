"""A script's SDK, joined to the server in this process. A host works whenever the script waits."""

import io
import json

import pytest
import requests
from django.test import Client as Browser
from requests.adapters import HTTPAdapter

from batchyard import Client
from scheduler.batches import arrivals
from scheduler.files.models import InputFile
from scheduler.submitters import accounts

URL = "http://testserver"


class InProcess(HTTPAdapter):
    def __init__(self):
        super().__init__()
        self.requests = []
        self.replies_to_lose = 0

    def send(self, request, **options):
        self.requests.append(f"{request.method} {request.path_url.partition('?')[0]}")
        body = request.body or b""
        answer = Browser().generic(
            request.method,
            request.path_url,
            body if isinstance(body, bytes) else b"".join(body),
            request.headers.get("Content-Type", ""),
            headers={k: v for k, v in request.headers.items() if not k.startswith("Content-")},
        )
        if self.replies_to_lose:
            self.replies_to_lose -= 1
            raise requests.ConnectionError
        response = requests.Response()
        response.status_code, response.raw = answer.status_code, io.BytesIO(answer.getvalue())
        response.headers.update(answer.headers)
        return response


def given(assignment, name):
    """The value in one of a task's files."""
    [file] = [file for file in assignment.files if file.name == name]
    with InputFile.objects.get(sha256=file.sha256).open() as opened:
        return json.load(opened)


def echo(assignment):
    """Each item, with the shared value if there is one."""
    if not any(file.name == "items.json" for file in assignment.files):
        return {"stdout": " ".join(assignment.command).encode()}
    items, shared = given(assignment, "items.json"), given(assignment, "shared.json")
    results = items if shared is None else [[item, shared] for item in items]
    return {"outputs": {"results.json": json.dumps(results).encode()}}


class Pool:
    """``does`` gives the keywords of a task's report. The last task is reported first."""

    def __init__(self, host):
        self.host, self.does, self.ran = host, echo, 0

    def work(self):
        work = self.host.sync(free_cpus=8, free_memory_bytes=10**10).work
        self.ran += len(work)
        self.host.sync([self.host.report(each, **self.does(each)) for each in reversed(work)])


@pytest.fixture
def pool(host, monkeypatch):
    pool = Pool(host)
    monkeypatch.setattr(arrivals._bell, "wait", lambda heard, seconds: pool.work())
    monkeypatch.setattr("scheduler.http.bells.LOOK_SECONDS", 0)
    return pool


@pytest.fixture
def link():
    return InProcess()


@pytest.fixture
def sdk(submitter, pool, link, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with Client(URL, accounts.issue_token(submitter, "script")) as client:
        client._connection._session.mount(URL, link)
        yield client
