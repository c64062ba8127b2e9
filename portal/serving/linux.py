"""What only Linux can do for a child process. Elsewhere these do nothing."""

import ctypes
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1
_PR_SET_NAME = 15


def die_with(parent_pid: int) -> None:
    """Have the kernel kill this process when its parent ends, even by ``kill -9``."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != parent_pid:  # It ended before we asked.
            os._exit(1)


def name_process(name: str) -> None:
    """Tell apart, in ``top`` and ``ps -e``, forks that share one command line."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_NAME, name.encode())
