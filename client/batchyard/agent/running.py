"""A job that has started, whichever runner started it."""

from typing import Protocol


class Running(Protocol):
    """Any thread may call these, also once the job has ended, when they do nothing."""

    def pause(self) -> None:
        """Freeze all its processes. Quick enough to call several times a second."""

    def resume(self) -> None: ...

    def terminate(self) -> None:
        """Ask the job to end, with SIGTERM where it can hear that."""

    def kill(self) -> None: ...

    def memory_bytes(self) -> int:
        """What all its processes hold now."""

    def cpu_seconds(self) -> float:
        """What its processes have used, with those that they have waited for."""

    def peak_bytes(self) -> int:
        """The most that one of them has held, as far as a quick look can tell."""
