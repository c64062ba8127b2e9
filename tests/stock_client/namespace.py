"""A network with nothing but loopback, so that the stock client can reach only the test's site."""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

_MARK = "TESTS_HAVE_OWN_NETWORK"
_SET_FLAGS, _UP = 0x8914, 0x1  # SIOCSIFFLAGS and IFF_UP


def unshare():
    return ["unshare", "--net", *["--map-root-user"] * (os.geteuid() != 0)]


def is_entered():
    return _MARK in os.environ


def can_be_made():
    return shutil.which("unshare") and not subprocess.run([*unshare(), "true"]).returncode


def environment():
    """For a process in a new one. PostgreSQL and Redis are out of reach there."""
    env = {k: v for k, v in os.environ.items() if k not in ("DATABASE_URL", "REDIS_URL")}
    return {k: v for k, v in env.items() if not k.lower().endswith("_proxy")} | {_MARK: "1"}


def enter(arguments):
    """Become ``python ARGUMENTS`` in a new one."""
    command = [*unshare(), sys.executable, *arguments]
    os.execvpe(command[0], command, environment())


def bring_up_loopback():
    assert not Path("/proc/net/route").read_text().splitlines()[1:], "There is a route outside."
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
