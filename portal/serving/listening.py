"""The site's socket. The supervisor owns it, so connections wait while the web server restarts."""

import errno
import os
import re
import socket
from argparse import ArgumentTypeError

from django.core.management import CommandError

_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def address(text: str) -> tuple[str, int]:
    """Read ``HOST:PORT``, ``[IPV6]:PORT`` or a port alone."""
    match = re.fullmatch(r"(?:(\[.+\]|[^:]*):)?([0-9]{1,5})", text)
    if not match or int(match[2]) > 65535:
        raise ArgumentTypeError(f"{text!r} is not an address. Write it like 127.0.0.1:8000.")
    return (match[1] or "127.0.0.1").strip("[]"), int(match[2])


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        *_, place = socket.getaddrinfo(host, port, family)[0]
        return socket.create_server(place, family=family, backlog=2048)
    except (socket.gaierror, UnicodeError) as error:
        raise CommandError(f"“{host}” is not a known host name. Check --bind.") from error
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            text = f"Port {port} on {host} is already in use. Stop what uses it, or choose another"
        else:
            cause = os.strerror(error.errno or 0)
            text = f"Cannot listen on port {port} of {host} ({cause}). Choose another address"
        raise CommandError(f"{text} with --bind HOST:PORT.") from error


def url_of(listener: socket.socket) -> str:
    """How this machine reaches the socket."""
    host, port, *_ = listener.getsockname()
    host = _LOOPBACK_FOR.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
