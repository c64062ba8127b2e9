"""The versions that this host has. Once one is here, a job gets it for a link or a mount."""

import hashlib
import itertools
import logging
import os
import re
import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from batchyard import listings, wire
from batchyard.agent.attempt import Attempt
from batchyard.agent.cache import Cache
from batchyard.agent.datasets.changes import Changes
from batchyard.agent.datasets.folders import Folder
from batchyard.agent.datasets.local import LocalCopy
from batchyard.agent.datasets.trees import Tree
from batchyard.agent.errors import Failed, readable
from batchyard.agent.holdings import Holdings
from batchyard.agent.turns import turn
from batchyard.agent.workdir import remove_tree
from batchyard.names import is_sha256, path_fault
from batchyard.wire import InputFile, Outcome

log = logging.getLogger(__name__)

_PATROL_SECONDS = 10


class Datasets:
    """When the cache needs room, the version that has been idle for longest goes.

    Only the lists outlast the agent. A tree is built again from the cache, which checks its files.
    """

    def __init__(
        self, path: Path, cache: Cache, holdings: Holdings, local: Sequence[tuple[str, Path]] = ()
    ) -> None:
        self._path, self._cache, self._holdings = path, cache, holdings
        self._changes = Changes()
        self._lock = threading.RLock()
        self._turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._trees: OrderedDict[str, Tree] = OrderedDict()
        self._used: set[Folder] = set()
        self._serials = itertools.count(1)
        self._local = [LocalCopy(name, folder, path, self._changes) for name, folder in local]
        self._take_over()
        cache.give_way = self._drop_one

    @contextmanager
    def use(self, attempt: Attempt, wanted: InputFile) -> Iterator[Folder]:
        """A sound folder of the version whose list is ``wanted``. It stays until the block ends."""
        if not re.fullmatch(listings.NAME_PATTERN, wanted.name) or _is_unsafe(wanted):
            raise Failed(Outcome.NOT_STARTED, f"{wanted.name}: not a safe name for a dataset")
        if folder := self._local_folder(attempt, wanted):
            yield folder
            return
        with turn(self._turns[wanted.sha256], attempt.cancelled):
            tree = self._sound_tree(wanted) or self._new_tree(attempt, wanted)
        try:
            yield tree
        finally:
            self._release(tree)

    def keep_patrolling(self) -> None:
        """Survey the owner's folders, and look over those and the trees that jobs have used."""
        while True:
            for local in self._local:
                with local.lock:
                    local.refresh(Folder.patrol)
                self._announce()
            with self._lock:
                used, self._used = self._used, set()
            for folder in used:
                folder.patrol()
            time.sleep(_PATROL_SECONDS)

    def _local_folder(self, attempt: Attempt, wanted: InputFile) -> Folder | None:
        for local in self._local:
            if local.name == wanted.name or local.digest == wanted.sha256:
                with turn(local.lock, attempt.cancelled):
                    local.refresh(Folder.check)
                    self._announce()
                    if local.digest == wanted.sha256:
                        return local.folder
        return None

    def _sound_tree(self, wanted: InputFile) -> Tree | None:
        with self._lock:
            if not ((tree := self._trees.get(wanted.sha256)) and tree.is_built):
                return None
            self._trees.move_to_end(tree.digest)
            tree.users += 1
        if damage := tree.check():
            text = "In this host's copy of the dataset %s, %s. Mending it."
            log.warning(text, wanted.name, readable(damage))
            self._release(tree)
            return None
        with suppress(OSError):
            os.utime(self._listing(tree.digest))
        return tree

    def _new_tree(self, attempt: Attempt, wanted: InputFile) -> Tree:
        with self._lock:
            if earlier := self._trees.get(wanted.sha256):
                earlier.users += 1  # Or it might give way to its own successor.
        try:
            files = earlier.files if earlier else self._fetch_listing(attempt, wanted)
            tree = self._add(wanted.sha256, files, users=1)
        finally:
            if earlier:
                self._release(earlier)
        try:
            tree.build(attempt, {} if tree.is_whole else self._at_hand(wanted.name, files))
        except BaseException:
            self._release(tree)
            raise
        self._announce()
        return tree

    def _at_hand(self, name: str, files: dict[str, InputFile]) -> dict[str, Path]:
        found: dict[str, Path] = {}
        for local in (local for local in self._local if local.name == name):
            text = "%s is not the version of %s that a job wants: %s. Downloading what differs."
            log.warning(text, local.path, name, readable(local.difference(files)))
            found |= local.by_hash()
        return found

    def _fetch_listing(self, attempt: Attempt, wanted: InputFile) -> dict[str, InputFile]:
        (path := self._listing(wanted.sha256)).unlink(missing_ok=True)
        self._cache.bypass(attempt, wanted, path)
        try:
            return _files_in(path)
        except ValueError as error:
            raise Failed(Outcome.NOT_STARTED, f"{wanted.name}: {error}") from None

    def _add(self, digest: str, files: dict[str, InputFile], users: int = 0) -> Tree:
        path = self._path / f"{digest[:16]}-{next(self._serials)}"
        tree = Tree(path, digest, files, self._changes, self._cache)
        with self._lock:
            tree.users, self._trees[digest] = users, tree
            self._trees.move_to_end(digest)
        return tree

    def _release(self, tree: Tree) -> None:
        with self._lock:
            tree.users -= 1
            if self._trees.get(tree.digest) is tree:
                self._used |= {tree} if tree.is_built else set()
                return
            self._used.discard(tree)
            if tree.users:
                return
        tree.remove()

    def _drop_one(self) -> bool:
        with self._lock:
            if not (tree := next((tree for tree in self._trees.values() if not tree.users), None)):
                return False
            del self._trees[tree.digest]
            self._used.discard(tree)
            self._listing(tree.digest).unlink(missing_ok=True)
        self._announce()
        tree.remove()
        return True

    def _announce(self) -> None:
        with self._lock:
            whole = [digest for digest, tree in self._trees.items() if tree.is_whole]
            local = [local.digest for local in self._local]
            self._holdings.note(wire.DATASET, filter(None, [*whole, *local]))

    def _listing(self, digest: str) -> Path:
        return self._path / f"{digest}.json"

    def _take_over(self) -> None:
        self._path.mkdir(mode=0o700, exist_ok=True)
        for path in sorted(self._path.iterdir(), key=lambda path: path.lstat().st_mtime):
            if path.is_dir():
                remove_tree(path)
            elif path.suffix == ".json":
                try:
                    self._add(path.stem, _files_in(path))
                except ValueError:
                    path.unlink()
        self._announce()


def _files_in(path: Path) -> dict[str, InputFile]:
    """Those of a list that is named by its hash, or `ValueError`."""
    if hashlib.sha256(listing := path.read_bytes()).hexdigest() != path.stem:
        raise ValueError("its list of files is damaged")
    files = {listed.name: InputFile(*listed) for listed in listings.decode(listing)}
    for file in filter(_is_unsafe, files.values()):
        raise ValueError(f"{file.name} is not a safe name for a file")
    return files


def _is_unsafe(file: InputFile) -> bool:
    return bool(path_fault(file.name)) or not is_sha256(file.sha256)
