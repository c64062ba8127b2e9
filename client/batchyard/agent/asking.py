"""Asking another program about this computer, when it may hang, fail or never stop talking."""

import atexit
import os
import selectors
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from batchyard.agent.guardian import kill_group

_POLL_SECONDS = 0.05
_DYING_SECONDS = 1


class NoAnswer(Exception):
    """The message says what the program did instead, and reads on from its name."""


def variables_for_helpers() -> dict[str, str]:
    """The owner's, without Batchyard's own: those may hold a token, or a job's marker."""
    return {k: v for k, v in os.environ.items() if not k.startswith("BATCHYARD_")}


def ask(command: Sequence[str], *, seconds: float, most_bytes: int = 64 * 1024) -> str:
    """What the program prints, if it succeeds within the limits. Nothing that it starts is left."""
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=variables_for_helpers(),
            start_new_session=True,
        )
    except OSError as error:
        raise NoAnswer(f"cannot be run ({error.strerror})") from error

    kill = partial(kill_group, process.pid)
    atexit.register(kill)
    try:
        printed, complaints = _listen(process, seconds, most_bytes)
    finally:
        kill()
        atexit.unregister(kill)
        # One that waits for a dead network disk or a wedged driver cannot even be killed.
        with suppress(subprocess.TimeoutExpired):
            process.wait(_DYING_SECONDS)
    if process.returncode:
        last_words = complaints.strip().rpartition("\n")[2][:200]
        status = f"ended with status {process.returncode}"
        raise NoAnswer(f"{status}: {last_words!r}" if last_words else status)
    return printed


def _listen(process: subprocess.Popen[bytes], seconds: float, most_bytes: int) -> tuple[str, str]:
    assert process.stdout
    assert process.stderr
    deadline = time.monotonic() + seconds
    printed, complaints = bytearray(), bytearray()
    with process.stdout, process.stderr, selectors.DefaultSelector() as pipes:
        pipes.register(process.stdout, selectors.EVENT_READ, printed)
        pipes.register(process.stderr, selectors.EVENT_READ, complaints)
        while True:
            # A child that it left behind may keep the pipes open, so their end is not waited for.
            has_ended = process.poll() is not None
            ready = pipes.select(0 if has_ended else _POLL_SECONDS)
            if has_ended and not ready:
                return printed.decode("utf-8-sig", "replace"), complaints.decode(errors="replace")
            for key, _ in ready:
                key.data.extend(piece := os.read(key.fd, 65536))
                if not piece:
                    pipes.unregister(key.fileobj)
            del complaints[:-1000]
            if len(printed) > most_bytes:
                raise NoAnswer(f"printed more than {most_bytes:,} bytes")
            if time.monotonic() > deadline:
                raise NoAnswer(f"did not end within {seconds:g} seconds")
