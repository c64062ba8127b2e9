"""How much of the disk some files take, while a job or a build may be changing them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

_BLOCK_BYTES = 512


def bytes_on_disk(folders: Iterable[Path], files: Iterable[Path] = ()) -> int:
    """Of all that is in the ``folders``, and of the ``files``. What is not there counts nothing.

    Links are not followed, hard links count once, and the holes of a sparse file take no room.
    """
    blocks = {status.st_ino: status.st_blocks for status in _statuses(folders, files)}
    return sum(blocks.values()) * _BLOCK_BYTES


def _statuses(folders: Iterable[Path], files: Iterable[Path]) -> Iterator[os.stat_result]:
    for file in files:
        with suppress(OSError):
            yield file.lstat()
    left = list(map(str, folders))
    while left:
        with suppress(OSError), os.scandir(left.pop()) as entries:
            for entry in entries:
                with suppress(OSError):
                    yield entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        left.append(entry.path)
