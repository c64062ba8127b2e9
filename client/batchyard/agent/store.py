"""The site's S3, at addresses that the server signs. The server can always stand in for it."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import requests

from batchyard.agent.errors import Unavailable

log = logging.getLogger(__name__)

_TIMEOUT = (10, 60)
_AVOID_SECONDS = 300


class Store:
    """May be shared by threads. It is sent no credential, and its addresses are never logged."""

    def __init__(self) -> None:
        self._avoided_until = 0.0
        self._local = threading.local()

    @property
    def usable(self) -> bool:
        return time.monotonic() >= self._avoided_until

    def avoid(self, why: str) -> Unavailable:
        message = f"Cannot use the site's file store ({why})."
        if self.usable:
            log.warning("%s Big files go through the server for a while.", message)
        self._avoided_until = time.monotonic() + _AVOID_SECONDS
        return Unavailable(message)

    @contextmanager
    def request(self, method: str, url: str, **options: Any) -> Iterator[requests.Response]:
        try:
            with self._session().request(
                method, url, timeout=_TIMEOUT, allow_redirects=False, **options
            ) as response:
                if response.status_code >= 300:
                    raise self.avoid(f"HTTP {response.status_code}")
                yield response
        except requests.RequestException as error:
            raise self.avoid(type(error).__name__) from None

    def _session(self) -> requests.Session:
        if not hasattr(self._local, "session"):
            self._local.session = requests.Session()
            self._local.session.auth = lambda request: request  # Not even one from ~/.netrc.
        session: requests.Session = self._local.session
        return session
