"""Catching scripts that Windows line ends would break, before a host runs them."""

import re
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath
from typing import BinaryIO, Protocol

from django.utils.translation import gettext as _

from scheduler.errors import Refusal
from scheduler.files.refs import FileRef

SHELLS = {"sh", "bash", "dash", "ksh", "zsh", "csh", "tcsh"}


class Readable(Protocol):
    def open(self) -> BinaryIO: ...


def check_line_ends(
    command: list[str], files: Iterable[FileRef], find: Callable[[str], Readable | None]
) -> None:
    """Python, R and Perl cope with CRLF. A shell does not, nor does a ``#!`` line."""
    if not command:
        return
    by_shell = PurePosixPath(command[0]).name in SHELLS
    if by_shell and any(re.fullmatch(r"-[a-z]*c[a-z]*", word) for word in command[1:2]):
        return  # The script is the next word, and any files after it are data.
    by_name = {file.name: file for file in files}
    names = (word.removeprefix("./") for word in (command if by_shell else command[:1]))
    file = next((by_name[name] for name in names if name in by_name), None)
    if not file or not (content := find(file.sha256)):
        return
    with content.open() as opened:
        first_line = opened.readline(4096)
    if b"\r" in first_line and (by_shell or first_line.lstrip(b"\xef\xbb\xbf").startswith(b"#!")):
        text = _(
            "“%(name)s” has Windows line ends (CRLF), so hosts could not run it. "
            "Save it with Unix line ends (LF), or run dos2unix on it."
        )
        raise Refusal("windows_line_ends", text, field="files", name=file.name)
