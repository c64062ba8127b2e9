"""The server's word to one host that another may read one thing from it.

A listening agent makes a `Keyholder` when it starts, and tells the server its key and its own
clock's reading with each sync. So it checks a grant by itself, no two clocks need agree, and
no grant outlives the agent's run.
"""

import hmac
import secrets
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable
from ipaddress import ip_address

import msgspec

from batchyard.wire import Peer

GRANT_SECONDS = 120
"""How long a grant opens connections. One that is open goes on to its end."""
MAX_LENGTH = 1000


class Grant(msgspec.Struct, frozen=True):
    """``receiver`` may read ``subject``, from the IP address ``origin``.

    ``until`` is a reading of the sender's clock. With ``whole``, the sender may serve only a copy
    that it has checked: one that it is still getting could be coming by way of the receiver.
    """

    subject: str
    receiver: int
    origin: str
    until: float
    whole: bool = False


class BadGrant(Exception):
    """Says why a grant opens nothing."""


def sign(grant: Grant, key: str) -> str:
    claims = urlsafe_b64encode(msgspec.json.encode(grant)).decode()
    return f"{claims}.{_signature(claims, key)}"


def _signature(claims: str, key: str) -> str:
    return hmac.new(key.encode(), claims.encode(), "sha256").hexdigest()


class Keyholder:
    """The sender's side."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._key = secrets.token_hex(32)
        self._clock = clock

    def peer(self, ip: str, port: int) -> Peer:
        """For `SyncRequest.peer`, to be made anew for each request."""
        return Peer(ip, port, self._key, self._clock())

    def check(self, token: str, origin: str) -> Grant:
        """What a token allows that came from the IP address ``origin``."""
        claims, _, signature = token.partition(".")
        is_plain = token.isascii() and len(token) <= MAX_LENGTH
        if not (is_plain and hmac.compare_digest(signature, _signature(claims, self._key))):
            raise BadGrant("The grant is not from this host's server, or is for another sender.")
        grant = msgspec.json.decode(urlsafe_b64decode(claims), type=Grant)
        if self._clock() > grant.until:
            raise BadGrant("The grant has expired.")
        if ip_address(origin) != ip_address(grant.origin):
            raise BadGrant(f"The grant is for a receiver at {grant.origin}, not at {origin}.")
        return grant
