"""HTTP to one server: the token, problems as exceptions, pages and addresses."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urlsplit

import requests
from requests.adapters import HTTPAdapter, Retry
from urllib3.exceptions import LocationValueError

from batchyard import retry_after
from batchyard.causes import root_cause
from batchyard.sdk.credentials import Credentials
from batchyard.sdk.errors import BatchyardError, Throttled, Unreachable
from batchyard.sdk.patience import Patience
from batchyard.version import __version__

Json = dict[str, Any]

API = "/api/v1/"
TIMEOUT = (10, 60)
# The first figure also bounds each write, and the server may check gigabytes before it answers.
SENDING_TIMEOUT = (120, 900)
BLOCK_BYTES = 256 * 1024
GATEWAY_STATUSES = (502, 503, 504)


def segment(value: object) -> str:
    """``value`` as one part of a route."""
    return quote(str(value), safe="", errors="replace")


def is_from_proxy_for_size(error: BatchyardError) -> bool:
    """Whether it is a 413 that is not Batchyard's own, and so is about this one request."""
    return (error.status, error.code) == (413, "server_error")


class Connection:
    def __init__(self, credentials: Credentials) -> None:
        self.credentials = credentials
        self.url = credentials.url
        self._session = requests.Session()
        self._session.headers["User-Agent"] = f"batchyard/{__version__}"
        # As a plain header, the token would be overridden by an entry in ~/.netrc.
        self._session.auth = self._sign
        # The server may close an idle connection just as we use it again.
        once = Retry(1, allowed_methods=("GET", "HEAD"), respect_retry_after_header=False)
        self._session.mount(self.url, HTTPAdapter(max_retries=once))

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self.credentials.token}"
        return request

    def close(self) -> None:
        self._session.close()

    def address(self, target: str) -> str:
        """A route, or an address from an answer, on the server that the user named.

        Behind a proxy the server may not know its public name, and the token must go nowhere else.
        """
        parts = urlsplit(target)
        route = parts.path.split(API, 1)[-1].lstrip("/")
        return self.url + API + route + (f"?{parts.query}" if parts.query else "")

    def request(self, method: str, target: str, **options: Any) -> requests.Response:
        """A request that is refused for its rate has done nothing, and is sent again."""
        patience = Patience()
        while True:
            try:
                return self._request(method, target, **options)
            except Throttled as error:
                patience.bear(error)

    def _request(self, method: str, target: str, **options: Any) -> requests.Response:
        options.setdefault("timeout", SENDING_TIMEOUT if "data" in options else TIMEOUT)
        try:
            response = self._session.request(
                method, self.address(target), allow_redirects=False, **options
            )
            if response.status_code >= 300:
                raise self._refusal(response)
        except (requests.RequestException, LocationValueError) as error:
            raise self._failure(error) from error
        return response

    def json(self, method: str, target: str, *, expect: str, **options: Any) -> Json:
        """The answer's object, which has the key ``expect`` if it comes from Batchyard."""
        response = self.request(method, target, **options)
        answer = _object_in(response)
        if expect not in answer:
            raise self.strange(response)
        return answer

    def page(self, target: str, **query: object) -> Json:
        return self.json("GET", target, expect="results", params=query)

    def pages(self, target: str, **query: object) -> Iterator[Json]:
        yield (page := self.page(target, **query))
        while page.get("next"):
            yield (page := self.page(page["next"]))

    def items(self, target: str, **query: object) -> Iterator[Json]:
        for page in self.pages(target, **query):
            yield from page["results"]

    def download(self, target: str, offset: int = 0) -> tuple[int, Iterator[bytes]]:
        """Where the answer starts (0 if the server ignored ``offset``), and its bytes."""
        headers = {"Accept-Encoding": "identity"}
        if offset:
            headers["Range"] = f"bytes={offset}-"
        response = self.request("GET", target, headers=headers, stream=True)
        return (offset if response.status_code == 206 else 0), self._blocks(response)

    def blocks(self, target: str) -> Iterator[bytes]:
        return self.download(target)[1]

    def _blocks(self, response: requests.Response) -> Iterator[bytes]:
        with response:
            try:
                yield from response.iter_content(BLOCK_BYTES)
            except requests.RequestException as error:
                raise Unreachable("unreachable", f"A download from {self.url} was cut.") from error

    def strange(self, response: requests.Response) -> BatchyardError:
        return BatchyardError(
            "bad_answer",
            f"{self.url} does not answer like a Batchyard server "
            f"(HTTP {response.status_code} {response.reason}). Check the address.",
            {"status": response.status_code},
        )

    def _refusal(self, response: requests.Response) -> BatchyardError:
        status, problem = response.status_code, _object_in(response)
        if status == 429:
            detail = f"{self.url} keeps answering that it gets too many requests. Try again later."
            return Throttled(detail, retry_after.seconds(response))
        kind = Unreachable if status in GATEWAY_STATUSES else BatchyardError
        if isinstance(problem.get("code"), str) and isinstance(problem.get("detail"), str):
            return kind(problem["code"], problem["detail"], {**problem, "status": status})
        if response.is_redirect:
            moved = response.headers["Location"].split(API)[0]
            detail = f"{self.url} redirects to {moved}. If that is the portal, use that address."
            return BatchyardError("bad_answer", detail, {"status": status})
        if status >= 500 or status == 413:
            detail = (
                f"{self.url} answered HTTP {status} {response.reason}. "
                "If that lasts, tell its admin."
            )
            code = "unreachable" if kind is Unreachable else "server_error"
            return kind(code, detail, {"status": status})
        return self.strange(response)

    def _failure(self, error: Exception) -> BatchyardError:
        if isinstance(error, ValueError):
            return BatchyardError("bad_url", f"“{self.url}” is not a server's address.")
        cause = root_cause(error)
        if isinstance(error, requests.exceptions.SSLError) and "EOF" not in cause:
            return BatchyardError("tls", f"Cannot connect securely to {self.url}: {cause}.")
        return Unreachable(
            "unreachable",
            f"Cannot reach {self.url}: {cause}. Check the address, and that the server is running.",
        )


def _object_in(response: requests.Response) -> Json:
    try:
        answer = response.json()
    except ValueError:
        return {}
    return answer if isinstance(answer, dict) else {}
