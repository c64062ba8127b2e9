"""A stage's folder, through its saves and runs."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from batchyard.agent.attempt import Attempt, Task
from batchyard.agent.errors import Failed
from batchyard.agent.patterns import output_names
from batchyard.agent.stages.framing import bad_items
from batchyard.agent.stages.pipes import Pipe
from batchyard.agent.workdir import remove_tree
from batchyard.names import path_fault
from batchyard.wire import FileKind, InputFile, Outcome, Port


class Folder:
    """No link that a program has left in it is followed."""

    def __init__(self, task: Task, ports: list[Port]) -> None:
        self._attempt, self._assignment = task.attempt, task.assignment
        self._root = task.attempt.job_folder
        self._stdout = task.attempt.log(FileKind.STDOUT)
        self._laid_out = set(_entries(self._root, lambda path: True))
        self._shared = [
            (file, status)
            for file in task.assignment.files
            if (status := self._status_of(file.name)) and status.st_nlink > 1
        ]
        self._serials = count()
        self._said: set[str] = set()
        self._found: set[str] = set()
        for name in filter(None, (port.pipe for port in ports)):
            if path_fault(name) or "/" in name:
                raise Failed(Outcome.NOT_STARTED, f"{name}: not a safe name for a pipe")
            if self._root / name in self._laid_out:
                raise Failed(Outcome.NOT_STARTED, f"{name}: a pipe and a file have this name")
        self._stdout.touch()

    def new_path(self, kind: str) -> Path:
        """Out of the program's reach."""
        return self._attempt.folder / f"{kind}-{next(self._serials)}"

    def say(self, sentence: str) -> None:
        """In the stage's log, once."""
        if sentence not in self._said:
            self._said.add(sentence)
            with suppress(OSError), self._attempt.log(FileKind.STDERR).open("ab") as log:
                log.write(f"Batchyard: {sentence}\n".encode())

    def shared_inputs(self) -> list[InputFile]:
        """The links to the cache. A runner can guard one only in the place where it was put."""
        for file, first in self._shared:
            if not ((status := self._status_of(file.name)) and os.path.samestat(status, first)):
                why = "the program has moved or replaced this input, which its next start needs"
                raise Failed(Outcome.NOT_STARTED, f"{file.name}: {why}")
        return [file for file, _ in self._shared]

    def show(self, pipe: Pipe) -> None:
        if pipe.path:
            _remove(name := self._root / pipe.port.pipe)
            name.hardlink_to(pipe.path)

    def check(self, pipe: Pipe) -> None:
        with suppress(FileNotFoundError):
            if pipe.path and not os.path.samestat(
                (self._root / pipe.port.pipe).lstat(), pipe.path.lstat()
            ):
                raise bad_items(
                    f"The program put a file in the place of the pipe {pipe.port.pipe}. "
                    "Have it write into the pipe, or copy the file there with cat."
                )

    def printed_bytes(self) -> int:
        return self._stdout.stat().st_size

    def present_outputs(self) -> list[str]:
        """The patterns that name a file. Some items may well have brought none."""
        present = [pattern for pattern in self._assignment.outputs if self._names([pattern])]
        self._found.update(present)
        return present

    def tell_of_missing_outputs(self) -> None:
        for pattern in self._assignment.outputs:
            if pattern not in self._found and pattern not in self._assignment.optional:
                self.say(f"The program has written no “{pattern}” so far. Is that its name?")

    def set_aside(self, patterns: list[str]) -> Attempt:
        """Move outputs, and what was printed, to the folder of a stand-in for the attempt."""
        aside = Attempt(self._attempt.id, self.new_path("save"))
        aside.job_folder.mkdir(parents=True)
        for name in self._names(patterns):
            source, target = self._root / name, aside.job_folder / name
            target.parent.mkdir(parents=True, exist_ok=True)
            _unlock(source.parent)
            # The next program needs its inputs.
            shutil.copy(source, target) if source in self._laid_out else source.rename(target)
        self._move_printed(aside.log(FileKind.STDOUT))
        return aside

    def clear(self) -> None:
        """Throw away all that programs have added."""
        for path in list(_entries(self._root, self._laid_out.__contains__)):
            if path not in self._laid_out:
                _remove(path)
        for path in list(self._attempt.tmp_folder.iterdir()):
            _remove(path)
        self._move_printed(unsaved := self.new_path("unsaved"))
        unsaved.unlink()

    def _move_printed(self, target: Path) -> None:
        self._stdout.rename(target)
        self._attempt.moved_bytes[FileKind.STDOUT] += target.stat().st_size
        self._stdout.touch()

    def _status_of(self, name: str) -> os.stat_result | None:
        """None unless real folders lead all the way there."""
        with suppress(OSError):
            if os.path.realpath(path := self._root.resolve() / name) == str(path):
                return path.lstat()
        return None

    def _names(self, patterns: list[str]) -> set[str]:
        with suppress(Failed):
            return set(output_names(self._root, replace(self._assignment, outputs=patterns)))
        return set()


def _entries(root: Path, is_entered: Callable[[Path], bool]) -> Iterator[Path]:
    for parent, folders, files in os.walk(root):
        yield from (Path(parent, name) for name in (*folders, *files))
        folders[:] = [name for name in folders if is_entered(Path(parent, name))]


def _remove(path: Path) -> None:
    with suppress(FileNotFoundError):
        _unlock(path.parent)
        remove_tree(path) if stat.S_ISDIR(path.lstat().st_mode) else path.unlink()


def _unlock(folder: Path) -> None:
    """A program may have made it read-only, as a copy of a dataset's folder is."""
    mode = folder.lstat().st_mode
    if stat.S_ISDIR(mode) and ~mode & stat.S_IRWXU:
        folder.chmod(mode | stat.S_IRWXU)
