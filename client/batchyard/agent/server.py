"""The portal's dispatch API, with its answers turned into the agent's errors."""

import random
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
import requests

from batchyard import broadcasts, relays, retry_after, stages, wire
from batchyard.agent.errors import Abandoned, Banned, Fatal, Refused, Unavailable
from batchyard.agent.shedding import shed
from batchyard.agent.store import Store
from batchyard.blueprints import BuildOrder, BuildReport
from batchyard.causes import root_cause

T = TypeVar("T")

CHUNK_BYTES = 256 * 1024
_CONNECT_SECONDS = 10
_WAIT_SECONDS = 20


class _Problem(msgspec.Struct):
    code: str = ""
    detail: str = ""


class Server:
    """May be shared by threads: each gets a connection of its own."""

    def __init__(self, url: str, token: str, *, if_unauthorised: str) -> None:
        self.url = url
        self.store = Store()
        self._token = token
        self._if_unauthorised = if_unauthorised
        self._local = threading.local()

    def enrol(self, machine: wire.Machine) -> wire.Enrolled:
        return self._post(wire.Enrolled, "enrol/", wire.Enrolment(wire.VERSION, machine))

    def sync(self, request: wire.SyncRequest) -> wire.SyncReply:
        """Afterwards ``request`` is what was sent, which is less if the whole was too large."""
        try:
            return self._post(wire.SyncReply, "sync/", request)
        except Refused as refusal:
            if refusal.status != 413 or not shed(request):
                raise
        return msgspec.structs.replace(self.sync(request), ask_again_seconds=0)

    def wait(self, news: int) -> wire.News:
        return self._ask(wire.News, "GET", "wait/", params={"news": news, "timeout": _WAIT_SECONDS})

    def download(
        self, attempt: str, sha256: str, offset: int, direct: bool
    ) -> AbstractContextManager[tuple[int, Iterator[bytes]]]:
        return self._download(f"attempts/{quote(attempt)}/inputs/{sha256}", offset, direct)

    @contextmanager
    def _download(
        self, path: str, offset: int, direct: bool
    ) -> Iterator[tuple[int, Iterator[bytes]]]:
        """Where the answer starts, which is 0 if the range was ignored, and its bytes."""
        headers = {"Accept-Encoding": "identity"}
        if offset:
            headers["Range"] = f"bytes={offset}-"
        options: dict[str, Any] = {"headers": headers, "stream": True}
        params = {"direct": "true"} if direct and self.store.usable else {}
        with ExitStack() as stack:
            stack.enter_context(_while_ours())
            response = stack.enter_context(self._request("GET", path, params=params, **options))
            if _points_to_store(response):
                address = response.headers["Location"]
                response = stack.enter_context(self.store.request("GET", address, **options))
            yield offset if response.status_code == 206 else 0, response.iter_content(CHUNK_BYTES)

    def transfer(self, attempt: str, file: wire.OutputFile) -> wire.Transfer:
        """What to do next about a big file."""
        path = f"attempts/{quote(attempt)}/transfers/{file.sha256}"
        try:
            return self._ask(
                wire.Transfer, "POST", path, params=_labels(file) | {"size": file.size}
            )
        except Refused as refusal:
            if refusal.status == 413:
                raise
            # The server may be too old to know the route. If not, it will refuse the PUT too.
            return wire.Transfer(wire.Step.PUT)

    def upload(self, attempt: str, file: wire.OutputFile, body: Iterable[bytes]) -> None:
        """Send a file. ``body`` must have a length, or it would go out chunked."""
        path = f"attempts/{quote(attempt)}/outputs/{file.sha256}"
        options = {
            "params": _labels(file),
            "headers": {"Content-Type": "application/octet-stream"},
            "data": body if file.size else b"",
        }
        # The server may have gigabytes to move to its store before it answers.
        with _while_ours(), self._request("PUT", path, patience=300, **options):
            pass

    def checkpoint(self, attempt: str, files: list[wire.OutputFile]) -> bool:
        """Replace the attempt's checkpoint. False if its big files must be sent again first."""
        path = f"attempts/{quote(attempt)}/checkpoint/"
        with _while_ours():
            try:
                with self._request("POST", path, **_as_json(wire.Checkpoint(files))):
                    return True
            except Refused as refusal:
                if refusal.code == "missing_file":
                    return False
                raise

    def stage(self, attempt: str, status: stages.Status) -> stages.Orders | None:
        """None if the big files of what it has passed must be sent again first."""
        with _while_ours():
            try:
                return self._post(stages.Orders, f"attempts/{quote(attempt)}/stage/", status)
            except Refused as refusal:
                if refusal.code == "missing_file":
                    return None
                raise

    def build(self, attempt: str, report: BuildReport) -> BuildOrder:
        with _while_ours():
            return self._post(BuildOrder, f"attempts/{quote(attempt)}/environment/", report)

    def join(self, join: relays.Join) -> relays.Place:
        return self._post(relays.Place, "relays/", join)

    def report_relay(self, relay: int, report: relays.RelayReport) -> None:
        with self._request("POST", f"relays/{relay}/report/", **_as_json(report)):
            pass

    def list_broadcasts(self) -> broadcasts.WantedFiles:
        return self._ask(broadcasts.WantedFiles, "GET", "broadcasts/")

    def broadcast(self, broadcast: int) -> broadcasts.WantedFile:
        with _while_ours():
            return self._ask(broadcasts.WantedFile, "GET", f"broadcasts/{broadcast}/")

    def download_broadcast(
        self, broadcast: int, offset: int, direct: bool
    ) -> AbstractContextManager[tuple[int, Iterator[bytes]]]:
        return self._download(f"broadcasts/{broadcast}/file", offset, direct)

    @contextmanager
    def read_stream(self, broadcast: int, offset: int) -> Iterator[Iterator[bytes]]:
        path = f"broadcasts/{broadcast}/stream?offset={offset}"
        with _while_ours(), self._request("GET", path, stream=True) as response:
            yield response.iter_content(CHUNK_BYTES)

    def tell_progress(self, broadcast: int, progress: broadcasts.Progress) -> broadcasts.Noted:
        with _while_ours():
            return self._post(broadcasts.Noted, f"broadcasts/{broadcast}/progress/", progress)

    def _post(self, answer: type[T], path: str, message: msgspec.Struct) -> T:
        return self._ask(answer, "POST", path, **_as_json(message))

    def _ask(self, answer: type[T], method: str, path: str, **options: Any) -> T:
        with self._request(method, path, **options) as response:
            try:
                return msgspec.json.decode(response.content, type=answer)
            except msgspec.DecodeError as error:
                message = f"{self.url} does not answer like a Batchyard portal ({error})."
                raise Refused(response.status_code, message) from None

    @contextmanager
    def _request(
        self, method: str, path: str, *, patience: float = 30, **options: Any
    ) -> Iterator[requests.Response]:
        url = f"{self.url}/dispatch/v1/{path}"
        timeout = (_CONNECT_SECONDS, patience)
        try:
            with self._session().request(
                method, url, timeout=timeout, allow_redirects=False, **options
            ) as response:
                if response.status_code == 429:  # Every caller tries again after an `Unavailable`.
                    time.sleep(retry_after.seconds(response))
                if response.status_code >= 300 and not _points_to_store(response):
                    raise self._error(response)
                yield response
        except requests.RequestException as error:
            raise Unavailable(f"Cannot reach {self.url} ({root_cause(error)}).") from error

    def _error(self, response: requests.Response) -> Exception:
        status = response.status_code
        try:
            problem = msgspec.json.decode(response.content, type=_Problem)
        except msgspec.DecodeError:
            problem = _Problem()
        if status == 401:
            return Fatal(self._if_unauthorised)
        if problem.code == "wrong_version":
            return Fatal(problem.detail)
        detail = problem.detail or response.reason
        if response.is_redirect:
            detail = f"it has moved to {response.headers['Location']}"
        message = f"{self.url} answered {status}: {detail.rstrip('.')}."
        if status >= 500 or status in (408, 429):
            return Unavailable(message)
        return (Banned if problem.code == "host_banned" else Refused)(status, message, problem.code)

    def _session(self) -> requests.Session:
        if not hasattr(self._local, "session"):
            self._local.session = requests.Session()
            # A plain header would be overridden by an entry in ~/.netrc.
            self._local.session.auth = self._authorise
        session: requests.Session = self._local.session
        return session

    def _authorise(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request


def _as_json(message: msgspec.Struct) -> dict[str, Any]:
    return {"data": msgspec.json.encode(message), "headers": {"Content-Type": "application/json"}}


def _labels(file: wire.OutputFile) -> dict[str, Any]:
    return {"kind": file.kind.value, "name": file.name, "executable": str(file.executable).lower()}


def _points_to_store(response: requests.Response) -> bool:
    asked = response.url.endswith("?direct=true")
    return asked and response.status_code == 307 and response.is_redirect


def backoff(longest: float) -> Iterator[float]:
    """Growing pauses, spread out so that a pool does not rush a restarted server."""
    pause = 0.2
    while True:
        yield pause * random.uniform(0.5, 1)
        pause = min(pause * 2, longest)


@contextmanager
def _while_ours() -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        if refusal.status in (404, 409):
            raise Abandoned from refusal
        raise
