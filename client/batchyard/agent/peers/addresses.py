"""What an owner writes after ``--peer``."""

import re
import socket
from contextlib import suppress
from ipaddress import ip_address
from typing import NamedTuple

import psutil

from batchyard.agent.errors import Fatal

_FORM = re.compile(r"(?:\[(?P<ipv6>[^]]+)\]|(?P<name>\w[\w.-]*))(?::(?P<port>[0-9]{1,5}))?")
_ADVICE = "Write it like 10.0.0.5, 10.0.0.5:7400, [fd00::5]:7400 or eth0."


class Address(NamedTuple):
    """``name`` is an IP address, an interface or a host name. Port 0 is any that is free."""

    name: str
    port: int = 0

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Nothing is looked up, since pilots check the flag on another computer."""
        typed = text.strip()
        found = _FORM.fullmatch(f"[{typed}]" if _is_ip(typed) else typed)
        if not found or (found["ipv6"] and not _is_ip(found["ipv6"])):
            raise ValueError(f"{text!r} is not ADDRESS or ADDRESS:PORT. {_ADVICE}")
        address = cls(found["ipv6"] or found["name"], int(found["port"] or 0))
        if address.name.isdigit():
            raise ValueError(f"{text!r} has no address. {_ADVICE}")
        if address.port > 65535:
            raise ValueError(f"{address.port} is not a port. Give one up to 65535, or none.")
        if _is_ip(address.name) and not _can_be_called(address.name):
            raise ValueError(f"Other hosts cannot call {address.name}. {_ADVICE}")
        return address

    def resolve(self) -> str:
        """The IP address, which is one of IPv4 if there is a choice."""
        if usable := [ip for ip in self._ips() if _is_ip(ip) and _can_be_called(ip)]:
            return min(usable, key=lambda ip: (ip_address(ip).is_loopback, ":" in ip))
        raise Fatal(
            f"--peer {self.name} is neither an interface nor a host name with an address that "
            f"other hosts can call. The interfaces here: {', '.join(psutil.net_if_addrs())}."
        )

    def _ips(self) -> list[str]:
        if interface := psutil.net_if_addrs().get(self.name):
            return [each.address for each in interface]
        with suppress(OSError, UnicodeError):
            return [str(found[4][0]) for found in socket.getaddrinfo(self.name, None)]
        return []

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return f"{name}:{self.port}" if self.port else name


def _is_ip(text: str) -> bool:
    try:
        ip_address(text)
    except ValueError:
        return False
    return True


def _can_be_called(text: str) -> bool:
    ip = ip_address(text)
    return not (ip.is_unspecified or ip.is_link_local or ip.is_multicast)
