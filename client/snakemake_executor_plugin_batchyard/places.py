"""Where a job finds, on its host, the files that the workflow knows by this computer's paths.

The job's folder stands for the work folder. A file from elsewhere lies below `OUTSIDE`.
"""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PurePath

from snakemake_executor_plugin_batchyard.on_host import ROOT

OWN = ".snakemake"
OUTSIDE = f"{OWN}/outside"
_WORD = re.compile(r"""[^\s'"`=,:;|&<>()]+""")


def located(path: str | Path) -> Path:
    # Not `resolve`: a link keeps the name that the workflow knows it by.
    return Path(os.path.abspath(path))  # noqa: PTH100


class Places:
    """For one job, whose rules name the files that are ``declared``.

    ``homes`` are the workflow's own folders, and ``datasets`` those that hosts have already.
    """

    def __init__(
        self, declared: Iterable[str], homes: Iterable[Path], datasets: Mapping[str, Path]
    ) -> None:
        self._work = Path.cwd()
        self._homes = {self._work, *map(located, homes)}
        self._datasets = {located(folder): name for name, folder in datasets.items()}
        self._declared: dict[Path, set[str]] = {}  # Their names, by folder.
        for path in map(located, declared):
            self._declared.setdefault(path.parent, set()).add(path.name)
        self.mentioned: set[Path] = set()
        """The workflow's own files that commands and parameters name."""

    def name(self, path: str | Path) -> str:
        """Within the job's folder."""
        path = located(path)
        if folder := self.dataset_of(path):
            return PurePath(self._datasets[folder], path.relative_to(folder)).as_posix()
        if path.is_relative_to(self._work):
            return path.relative_to(self._work).as_posix()
        return PurePath(OUTSIDE, *path.parts[1:]).as_posix()

    def dataset_of(self, path: Path) -> Path | None:
        return next(filter(path.is_relative_to, self._datasets), None)

    def on_host(self, path: str) -> str:
        """An absolute path stays one, since a command may change its folder."""
        if PurePath(path).as_posix() == self.name(path):
            return path
        return f"{ROOT}/{self.name(path)}{'/' * path.endswith('/')}"

    def in_setting(self, text: str) -> str:
        """A value of the config, with the paths in it changed, but not those of the host's own.

        It may give only a file's folder, or a stem such as aligners take.
        """

        def is_ours(word: str) -> bool:
            return self._is_ours(word) or self._leads_to_declared(word)

        if " /" not in text and _leads_away(text) and is_ours(text):
            return self.on_host(text)  # One path, which may have spaces.
        return self._changed(text, is_ours)

    def in_param(self, text: str) -> str:
        self._note(text)
        return self.in_setting(text)

    def in_command(self, text: str) -> str:
        """Here a word that only looks like a folder may well be a pattern for awk."""
        self._note(text)
        return self._changed(text, self._is_ours)

    def _note(self, text: str) -> None:
        """Rules often use a script or a table of the workflow's without naming it as an input."""
        paths = filter(self._is_at_home, map(located, {text, *_WORD.findall(text)}))
        self.mentioned.update(filter(os.path.isfile, paths))

    def _changed(self, text: str, is_ours: Callable[[str], bool]) -> str:
        def moved(match: re.Match[str]) -> str:
            word = match[0]
            in_dataset = "/" in word and self.dataset_of(located(word))
            return (
                self.on_host(word) if in_dataset or (_leads_away(word) and is_ours(word)) else word
            )

        return _WORD.sub(moved, text)

    def _is_at_home(self, path: Path) -> bool:
        return any(path.is_relative_to(home) for home in self._homes if home.name)

    def _is_ours(self, word: str) -> bool:
        """In the workflow's folders, a declared file, in one, or one with a further suffix."""
        path = located(word)
        related = (path, path.parent / path.stem, *path.parents)
        is_there = self._is_at_home(path) and (PurePath(word).is_absolute() or os.path.exists(path))  # noqa: PTH110
        return is_there or any(each.name in self._declared.get(each.parent, ()) for each in related)

    def _leads_to_declared(self, word: str) -> bool:
        path = located(word)
        is_stem = any(name.startswith(path.name) for name in self._declared.get(path.parent, ()))
        return bool(path.name) and (is_stem or path in self._declared)


def _leads_away(path: str) -> bool:
    return path.startswith(("/", "../"))
