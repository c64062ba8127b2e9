"""Which files in a job's folder its patterns name. Links are never followed."""

import os
import stat
from collections.abc import Generator, Iterator
from pathlib import Path

from batchyard.agent.download import sha256_of
from batchyard.agent.entries import SEALED_MTIME
from batchyard.agent.errors import Failed
from batchyard.names import is_glob, matches
from batchyard.wire import Assignment, InputFile, Outcome


def output_names(root: Path, assignment: Assignment) -> Iterator[str]:
    """Every regular file that a pattern names, some perhaps twice."""
    for pattern in assignment.outputs:
        if not is_glob(pattern):
            yield from _named(root, pattern, optional=pattern in assignment.optional)
    globs = [pattern for pattern in assignment.outputs if is_glob(pattern)]
    if globs:
        unmatched = yield from _globbed(root, globs, assignment.files)
        # A glob that brings nothing back is probably mistyped, and the real output would be lost.
        if unmatched:
            raise Failed(Outcome.OUTPUT_MISSING, unmatched[0])


def checkpoint_names(root: Path, assignment: Assignment) -> Iterator[str]:
    """The same for a checkpoint, of which any file may be missing."""
    patterns = assignment.resuming.patterns if assignment.resuming else []
    for pattern in patterns:
        if not is_glob(pattern):
            yield from _named(root, pattern, optional=True)
    if globs := [pattern for pattern in patterns if is_glob(pattern)]:
        yield from _globbed(root, globs, assignment.files)


def _globbed(
    root: Path, globs: list[str], files: list[InputFile]
) -> Generator[str, None, list[str]]:
    """Leaves out the inputs that are unchanged. Returns the globs that matched nothing."""
    inputs = {file.name: file for file in files}
    matched: set[str] = set()
    for name in _files_below(root, "") if stat.S_ISDIR(_mode(root, "")) else ():
        wanting = [glob for glob in globs if matches(name, glob)]
        if wanting and not (name in inputs and _unchanged(root / name, inputs[name])):
            matched.update(wanting)
            yield name
    return [glob for glob in globs if glob not in matched]


def _named(root: Path, pattern: str, *, optional: bool) -> Iterator[str]:
    name = pattern.removesuffix("/")
    mode = _mode(root, name)
    if stat.S_ISDIR(mode):
        yield from _files_below(root, f"{name}/")
    elif stat.S_ISREG(mode):
        yield name
    elif name == pattern and not optional:
        raise Failed(Outcome.OUTPUT_MISSING, name)


def _mode(root: Path, name: str) -> int:
    """The mode of what is at ``name``, or 0 unless real folders lead all the way there."""
    try:
        path, mode = root, root.lstat().st_mode
        for part in filter(None, name.split("/")):
            if not stat.S_ISDIR(mode):
                return 0
            path /= part
            mode = path.lstat().st_mode
    except (FileNotFoundError, PermissionError):
        return 0
    return mode


def _files_below(root: Path, prefix: str) -> Iterator[str]:
    prefixes = [prefix]
    while prefixes:
        prefix = prefixes.pop()
        if not os.access(root / prefix, os.R_OK | os.X_OK):
            (root / prefix).chmod(0o700)
        with os.scandir(root / prefix) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    prefixes.append(f"{prefix}{entry.name}/")
                elif entry.is_file(follow_symlinks=False):
                    yield prefix + entry.name


def _unchanged(path: Path, file: InputFile) -> bool:
    status = path.lstat()
    if status.st_size != file.size:
        return False
    return status.st_mtime == SEALED_MTIME or sha256_of(path) == file.sha256
