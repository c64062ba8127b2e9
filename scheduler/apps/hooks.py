"""Running an app's hooks in a child process, so that one which hangs or dies harms nothing else."""

import contextlib
import json
import os
import selectors
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from scheduler.apps.models import AppVersion
from scheduler.database.sets import release_connection
from scheduler.files import disk
from scheduler.files.models import Content
from scheduler.files.refs import FileRef
from scheduler.phrases import storable
from scheduler.reasons import Reason, because, in_words

HOOKS = ("prepare_batch", "prepare_job", "validate", "compare", "split", "prepare_outputs")
LOAD_SECONDS = 120
"""For starting the child and importing hooks.py, which a hook's own limit does not cover."""
Message = dict[str, Any]

# The database's password and the site's key stay out of a hook's way.
_INHERITED = ("PATH", "HOME", "LANG", "LC_ALL", "PYTHONPATH", "LD_LIBRARY_PATH", "TZ")


class HookFailed(Exception):
    """``reason`` is for the submitter, and ``traceback`` for admins."""

    def __init__(self, reason: Reason, traceback: str = "") -> None:
        super().__init__(in_words(reason))
        self.reason = reason
        self.traceback = storable(traceback[-20_000:], 20_000)


class Hooks(ExitStack):
    """An app's hooks, with a scratch folder. The child serves many calls, and is replaced if lost.

    ``keep_alive`` is called every second or so, and can stop the work by raising.
    """

    def __init__(
        self, app_folder: Path | None = None, keep_alive: Callable[[], None] = lambda: None
    ) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(disk.scratch_folder()))
        self._app_folder = app_folder or self.folder / "app"
        self._keep_alive = keep_alive
        self._printed = self.enter_context(tempfile.TemporaryFile(dir=self.folder))  # noqa: SIM115
        self._printed_before = 0
        self._child: subprocess.Popen[bytes] | None = None
        self._unread = bytearray()
        self.callback(self._stop)

    @classmethod
    def of(cls, version: AppVersion, keep_alive: Callable[[], None]) -> Self:
        hooks = cls(keep_alive=keep_alive)
        for file in version.files.all():
            file.copy_to(hooks._app_folder / file.name).chmod(0o700 if file.executable else 0o600)
        return hooks

    def copies_of(
        self, files: Iterable[FileRef], find: Callable[[Iterable[str]], Iterable[Content]]
    ) -> dict[str, str]:
        """Paths by name. They are copies, so a hook cannot spoil what is stored."""
        paths = {file: self.folder / "inputs" / file.sha256 / file.name for file in files}
        wanted: dict[str, list[FileRef]] = {}
        for file, path in paths.items():
            if not path.exists():
                wanted.setdefault(file.sha256, []).append(file)
        for stored in find(wanted):
            for file in wanted[stored.sha256]:
                disk.require_room(stored.size)
                # Read-only, because the next call gets the same copy.
                mode = 0o500 if file.executable else 0o400
                stored.copy_to(paths[file], self._keep_alive).chmod(mode)
        return {file.name: str(path) for file, path in paths.items()}

    def call(
        self,
        hook: str,
        arguments: Message,
        *,
        seconds: float,
        on_progress: Callable[[float, str], None] | None = None,
    ) -> Message:
        """Call a hook in a new working folder, and return its answer or raise `HookFailed`."""
        began, limit = time.monotonic(), float(LOAD_SECONDS)
        self._printed_before = self._printed_bytes()
        self._send(arguments | {"hook": hook, "workdir": tempfile.mkdtemp(dir=self.folder)})
        while True:
            try:
                message = self._receive(began + limit)
            except TimeoutError:
                raise self._lost(because("hook_timed_out", hook=hook, seconds=limit)) from None
            except EOFError:
                raise self._lost(because("hook_exited", hook=hook)) from None
            match message:
                case {"loaded": True}:
                    began, limit = time.monotonic(), seconds
                case {"done": answer}:
                    return answer
                case {"rejected": text}:
                    raise HookFailed(because("hook_rejected", message=text or hook))
                case {"error": error, "traceback": traceback}:
                    reason = because("hook_failed", hook=hook, error=error)
                    raise HookFailed(reason, self._last_printed() + traceback)
                case {"progress": fraction, "message": text} if on_progress:
                    on_progress(fraction, storable(text, 200))

    def _send(self, call: Message) -> None:
        self._child = self._child or subprocess.Popen(
            [sys.executable, "-BPu", "-m", "batchyard.hooks.child", str(self._app_folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._printed,
            env={name: os.environ[name] for name in _INHERITED if name in os.environ}
            | {"PYTHONUTF8": "1", "TMPDIR": str(self.folder)},
            start_new_session=True,
        )
        assert self._child.stdin
        with contextlib.suppress(BrokenPipeError):  # Then its output ends too, which is noticed.
            self._child.stdin.write(json.dumps(call).encode() + b"\n")
            self._child.stdin.flush()

    def _receive(self, deadline: float) -> Message:
        assert self._child
        assert self._child.stdout
        with selectors.DefaultSelector() as selector:
            selector.register(self._child.stdout, selectors.EVENT_READ)
            while b"\n" not in self._unread:
                self._keep_alive()
                release_connection()
                if time.monotonic() > deadline:
                    raise TimeoutError
                if selector.select(timeout=0.5):
                    if not (data := os.read(self._child.stdout.fileno(), 1 << 20)):
                        raise EOFError
                    self._unread += data
                elif self._child.poll() is not None:
                    raise EOFError
        line, _, self._unread = self._unread.partition(b"\n")
        return json.loads(line)

    def _lost(self, reason: Reason) -> HookFailed:
        self._stop()
        return HookFailed(reason, self._last_printed())

    def _stop(self) -> None:
        """Kill the child and whatever it started."""
        if child := self._child:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            with contextlib.suppress(BrokenPipeError), child:
                pass
        self._child, self._unread = None, bytearray()

    def _printed_bytes(self) -> int:
        return os.fstat(self._printed.fileno()).st_size

    def _last_printed(self) -> str:
        """The end of what the current call has printed."""
        start = max(self._printed_bytes() - 5000, self._printed_before)
        return os.pread(self._printed.fileno(), 5000, start).decode(errors="replace")
