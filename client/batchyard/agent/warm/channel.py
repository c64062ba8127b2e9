"""The two named pipes through which a worker is given jobs, and says how they ended.

They lie in the worker's temporary folder, where it may have put anything in their place.
"""

import os
import select
import stat
from contextlib import suppress
from pathlib import Path

_NEXT, _REPLY = ".batchyard-next", ".batchyard-reply"
_LONGEST_REPLY_BYTES = 200


def variables(private: str) -> dict[str, str]:
    """``private`` is the temporary folder, as the worker sees it."""
    return {"BATCHYARD_NEXT": f"{private}/{_NEXT}", "BATCHYARD_REPLY": f"{private}/{_REPLY}"}


def can_carry(lines: list[str]) -> bool:
    return not any(character in line for line in lines for character in "\n\r\0")


class Channel:
    def __init__(self, folder: Path) -> None:
        self._next = folder / _NEXT
        os.mkfifo(self._next)
        os.mkfifo(folder / _REPLY)
        # For writing too, so that the worker may open and close it for each reply.
        self._replies = os.open(folder / _REPLY, os.O_RDWR | os.O_NONBLOCK)
        self._hung_up, self._hang_up = os.pipe()
        self._events = select.poll()
        self._events.register(self._replies, select.POLLIN)
        self._events.register(self._hung_up, select.POLLIN)

    def hang_up(self) -> None:
        """For any thread to call, once the worker has ended."""
        os.close(self._hang_up)

    def close(self) -> None:
        os.close(self._replies)
        os.close(self._hung_up)

    def is_quiet(self) -> bool:
        """Whether the worker has neither said anything nor ended."""
        return not self._events.poll(0)

    def offer(self, lines: list[str]) -> bool:
        """Give the worker a job, if it is waiting for one."""
        try:
            pipe = os.open(self._next, os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
        except OSError:
            return False
        with suppress(OSError), os.fdopen(pipe, "wb") as file:
            if stat.S_ISFIFO(os.fstat(pipe).st_mode):
                # Each job has a new pipe, since the worker may be slow to close the last.
                self._next.unlink()
                os.mkfifo(self._next)
                os.set_blocking(pipe, True)
                file.write(b"".join(os.fsencode(f"{line}\n") for line in lines))
                return True
        return False

    def reply(self) -> str | None:
        """Wait for the worker's next line. None if it ends first."""
        line = b""
        while b"\n" not in line and len(line) < _LONGEST_REPLY_BYTES:
            if self._replies not in dict(self._events.poll()):
                return None
            with suppress(BlockingIOError):
                line += os.read(self._replies, _LONGEST_REPLY_BYTES)
        return line.decode(errors="replace").strip()
