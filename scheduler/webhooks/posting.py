"""One POST, with a limit on its whole time.

The usual clients limit each read, which an endpoint that drips its answer never exceeds. They also
follow redirects, take proxies and passwords from the environment, and parse the URL their own way.
"""

import asyncio
import re
import ssl
from typing import NamedTuple

from batchyard.version import __version__
from scheduler.webhooks.addresses import Address
from scheduler.webhooks.models import Delivery

SECONDS = 5.0
MAX_REPLY_BYTES = 16_384
_FINAL_STATUS = re.compile(rb"(?:HTTP/1\.\d 1.*?\r\n\r\n)*+HTTP/1\.\d ([2-5]\d\d)\s", re.DOTALL)


class Answer(NamedTuple):
    status: int | None = None
    trouble: str = ""

    @property
    def is_success(self) -> bool:
        return self.status is not None and self.status < 300


def post(address: Address, headers: dict[str, str], body: bytes) -> Answer:
    headers = {
        "Host": address.authority,
        "User-Agent": f"Batchyard/{__version__}",
        "Content-Type": "application/json",
        "Content-Length": str(len(body)),
        "Connection": "close",
    } | headers
    lines = [f"POST {address.target} HTTP/1.1", *(f"{k}: {v}" for k, v in headers.items()), "", ""]
    try:
        exchange = _exchange(address, "\r\n".join(lines).encode() + body)
        return asyncio.run(asyncio.wait_for(exchange, SECONDS))
    except TimeoutError:
        return Answer(trouble=Delivery.Trouble.TIMED_OUT)
    except ssl.SSLError:
        return Answer(trouble=Delivery.Trouble.CERTIFICATE)
    except OSError:
        return Answer(trouble=Delivery.Trouble.UNREACHABLE)


async def _exchange(address: Address, request: bytes) -> Answer:
    """Send the request, and read no further than the status."""
    reader, writer = await asyncio.open_connection(address.host, address.port, ssl=address.secure)
    try:
        writer.write(request)
        reply = b""
        while chunk := await reader.read(MAX_REPLY_BYTES - len(reply)):
            reply += chunk
            if found := _FINAL_STATUS.match(reply):
                status = int(found[1])
                return Answer(status, Delivery.Trouble.REDIRECT if 300 <= status < 400 else "")
        return Answer(trouble=Delivery.Trouble.NOT_HTTP)
    finally:
        writer.transport.abort()
