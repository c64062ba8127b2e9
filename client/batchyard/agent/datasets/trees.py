"""A version's folder, built from links to the cache's files. Versions share those that agree."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from batchyard.agent.attempt import Attempt
from batchyard.agent.cache import Cache
from batchyard.agent.datasets.changes import Changes
from batchyard.agent.datasets.folders import Folder
from batchyard.agent.entries import stamp_of
from batchyard.agent.errors import Abandoned, Failed
from batchyard.agent.workdir import remove_tree
from batchyard.wire import InputFile, Outcome

_FETCHERS = 4


class Tree(Folder):
    """The cache keeps its files from here until `remove`, whether or not it is built."""

    def __init__(
        self, path: Path, digest: str, files: dict[str, InputFile], changes: Changes, cache: Cache
    ) -> None:
        super().__init__(path, digest, files, changes)
        self.users = 0
        self.is_built = False
        self._cache = cache
        self.is_whole = all(map(cache.has, files.values()))
        cache.keep(files.values())

    def build(self, attempt: Attempt, at_hand: Mapping[str, Path]) -> None:
        """``at_hand`` has files of this computer by their hashes, which spare a download."""

        def place(file: InputFile) -> None:
            if attempt.cancelled.is_set():
                raise Abandoned
            target = self.path / file.name
            if not self._cache.link(attempt, file, target, at_hand.get(file.sha256)):
                self.stamps[file.name] = stamp_of(target.lstat())

        try:
            for name in {name.rpartition("/")[0] for name in self.files}:
                (self.path / name).mkdir(parents=True, exist_ok=True)
            _in_threads(place, list(self.files.values()))
        except (FileExistsError, NotADirectoryError):
            why = "Two files of a dataset have names that this host's disk takes for the same"
            raise Failed(Outcome.NOT_STARTED, why) from None
        self._set_folders_mode(0o555)
        if damage := self.check():
            raise Failed(Outcome.HOST_ERROR, f"As a dataset was fetched, {damage}")
        self.is_built = self.is_whole = True

    def remove(self) -> None:
        self._set_folders_mode(0o700)
        for file in self.files.values() if self.path.exists() else ():
            self._cache.unlink(file, self.path / file.name)
        remove_tree(self.path)
        self._cache.let_go(self.files.values())

    def _set_folders_mode(self, mode: int) -> None:
        for folder, _, _ in os.walk(self.path):
            with suppress(OSError):
                Path(folder).chmod(mode)

    def _is_sound(self, file: InputFile, status: os.stat_result) -> bool:
        if file.name in self.stamps:  # It is a copy.
            return super()._is_sound(file, status)
        return self._cache.vouches_for(file, self.path, status)


def _in_threads(work: Callable[[InputFile], None], files: Sequence[InputFile]) -> None:
    """Small files wait on round trips. A pool's threads, if stalled, would hold up the exit."""
    left, errors = list(files), list[Exception]()

    def go_on() -> None:
        try:
            while not errors and (file := _next_of(left)):
                work(file)
        except Exception as error:
            errors.append(error)

    threads = [threading.Thread(target=go_on, daemon=True) for _ in range(_FETCHERS)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]


def _next_of(files: list[InputFile]) -> InputFile | None:
    with suppress(IndexError):
        return files.pop()
    return None
