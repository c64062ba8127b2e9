"""The port at which other hosts call, and the check of their grants."""

import logging
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress

from batchyard import grants, wire
from batchyard.agent.errors import Fatal
from batchyard.agent.peers import links
from batchyard.agent.peers.addresses import Address
from batchyard.agent.peers.links import Broken, Kind, Link

log = logging.getLogger(__name__)

MAX_CALLERS = 64
MAX_FROM_ONE_ADDRESS = 16

Serve = Callable[[Link, grants.Grant], None]


class Listener:
    def __init__(self, address: Address) -> None:
        self.ip = address.resolve()
        family = socket.AF_INET6 if ":" in self.ip else socket.AF_INET
        try:
            self._socket = socket.create_server((self.ip, address.port), family=family)
        except OSError as error:
            why = (error.strerror or "").partition(" (")[0]
            raise Fatal(
                f"Cannot listen for peers at {address} ({why}). "
                "Give --peer an address of this computer, with a free port or none."
            ) from None
        self.port: int = self._socket.getsockname()[1]
        self._keyholder = grants.Keyholder()
        self._lock = threading.Lock()
        self._callers: Counter[str] = Counter()

    def describe(self) -> wire.Peer:
        return self._keyholder.peer(self.ip, self.port)

    def keep_listening(self, serve: Serve) -> None:
        """Each caller with a good grant is served in a thread of its own."""
        while self._socket.fileno() >= 0:
            try:
                connection, (ip, *_) = self._socket.accept()
            except OSError:  # The caller left, or there are too many open files just now.
                time.sleep(0.1)
                continue
            if self._admit(ip):
                call = (Link(connection), ip, serve)
                threading.Thread(target=self._answer, args=call, daemon=True).start()
            else:
                connection.close()

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _admit(self, ip: str) -> bool:
        with self._lock:
            if self._callers.total() >= MAX_CALLERS or self._callers[ip] >= MAX_FROM_ONE_ADDRESS:
                return False
            self._callers[ip] += 1
            return True

    def _answer(self, link: Link, ip: str, serve: Serve) -> None:
        try:
            with closing(link), suppress(Broken):
                if grant := self._grant_of(link, ip):
                    serve(link, grant)
        except OSError as error:
            log.warning("Cannot serve the peer at %s: %s.", ip, error.strerror)
        finally:
            with self._lock:
                self._callers -= Counter([ip])

    def _grant_of(self, link: Link, ip: str) -> grants.Grant | None:
        link.deadline = time.monotonic() + links.SILENT_SECONDS
        token = link.expect(Kind.GRANT, str, most=2 * grants.MAX_LENGTH)
        link.deadline = None
        try:
            return self._keyholder.check(token, ip)
        except grants.BadGrant as error:
            link.refuse(str(error))
            return None
