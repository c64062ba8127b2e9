"""A requirements.txt or an environment.yml as a blueprint that any host can build."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import webencodings
import yaml
from packaging.requirements import InvalidRequirement, Requirement

from batchyard.blueprints import Blueprint
from scheduler import phrases
from scheduler.batches.scripts import Readable
from scheduler.errors import Refusal, TooLarge, located
from scheduler.files.refs import FileRef
from scheduler.phrases import gettext as _

MAX_BYTES = 1_000_000
"""Of all the files together. A requirements.txt with hashes can come near it."""
MAX_YAML_BYTES = 100_000
MAX_ENTRIES = 2000
DEFAULT_CHANNEL = "conda-forge"

_MAX_BRACKETS = 200
"""The time that YAML takes to read grows with the square of their depth."""
_UNSEEN = str.maketrans(
    "\N{NO-BREAK SPACE}", " ", "\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}\N{SUBSTITUTE}"
)
"""What copying from a page or joining two files leaves behind."""
_SHORT_OPTIONS = {"r": "requirement", "i": "index-url", "f": "find-links"}
_OPTION = re.compile(r"(?:--([a-z-]+)|-([a-z]))[ =]*(.*)")
_ADDRESS = re.compile(r"https?://[\w.:\[\]-]+(/[\w.~%+/=#&?:,!-]*)?", re.ASCII)
_COMMIT = re.compile(r"git\+https?://[\w.:-]+/[\w.~%+/-]+@[0-9a-f]{40}(#[\w.=&/-]+)?", re.ASCII)
_HASHES = re.compile(r"\s+--hash[= ]\s*(\w+:[0-9a-f]+)")
_ARCHIVES = (".whl", ".zip", ".tar.gz", ".tar.bz2", ".conda")
_CHANNEL = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*", re.ASCII)
_DEPENDENCY = re.compile(r"\w[\w.+-]*([ =<>!~\[][\w .*+!<>=~|,()\[\]'\"-]*)?", re.ASCII)
_YAML_KEYS = {"name", "prefix", "channels", "dependencies", "variables", "platforms", "category"}


class Unread(Exception):
    """A file's content has not been sent yet, as in a preview."""


class Reader:
    """``files`` are those that the one named, and any ``-r`` in it, may be."""

    def __init__(
        self, files: Mapping[str, FileRef], find: Callable[[str], Readable | None]
    ) -> None:
        self.drops_defaults = False
        self._files, self._find = files, find
        self._opened: set[str] = set()

    def read(self, name: str) -> Blueprint:
        try:
            text = self._text(name)
            if name.lower().endswith((".yml", ".yaml")) or re.search(r"(?m)^dependencies:", text):
                blueprint = self._of_conda(name, text)
            else:
                blueprint = Blueprint(list(self._requirements(name, text)))
            if not blueprint.dependencies and all(
                r.startswith("-") for r in blueprint.requirements
            ):
                raise _invalid(_("“%(name)s” lists no packages."), name=name)
        except Refusal as refusal:
            raise refusal.about("env") from None
        return blueprint

    def _text(self, name: str) -> str:
        if name not in self._files:
            text = _("The file “%(name)s” is not among the files. Add it to them.")
            raise Refusal("missing_file", text, name=name[:200])
        self._opened.add(name)
        size = sum(self._files[opened].size for opened in self._opened)
        if size > MAX_BYTES or len(self._opened) > 20:
            raise _too_large(name)
        if not (content := self._find(self._files[name].sha256)):
            raise Unread
        with content.open() as file:
            decoded: str = webencodings.decode(file.read(), "utf-8")[0]
        return re.sub(r"\r\n?", "\n", decoded).translate(_UNSEEN)

    def _requirements(self, name: str, text: str) -> Iterator[str]:
        for count, (number, line) in enumerate(_lines(text)):
            if count == MAX_ENTRIES:
                raise _too_large(name)
            try:
                yield from self._requirement(name, line)
            except Refusal as refusal:
                place = _("%(name)s, line %(line)d") % {"name": name, "line": number}
                raise located(refusal, place) from None

    def _requirement(self, name: str, line: str) -> Iterator[str]:
        if not (match := _OPTION.fullmatch(line)):
            yield _package(line)
            return
        option, value = match[1] or _SHORT_OPTIONS.get(match[2]), match[3].strip("'\"")
        match option:
            case "requirement":
                other = posixpath.normpath(posixpath.join(posixpath.dirname(name), value))
                if other not in self._opened:
                    yield from self._requirements(other, self._text(other))
            case "index-url" | "extra-index-url" | "find-links":
                yield f"--{option} {_address(value, line)}"
            case "only-binary" | "no-binary" if re.fullmatch(r"[\w.,:-]+", value, re.ASCII):
                yield f"--{option} {value}"
            case "prefer-binary" | "require-hashes" | "trusted-host":
                pass  # None changes which packages are asked for.
            case _:
                raise _only_here(line) if line.startswith(("-e", "--e")) else _unknown(line)

    def _of_conda(self, name: str, text: str) -> Blueprint:
        if len(text) > MAX_YAML_BYTES or text.count("[") + text.count("{") > _MAX_BRACKETS:
            raise _too_large(name)
        try:
            document = yaml.load(text, yaml.BaseLoader)  # All values stay text: 3.10 is not 3.1.
        except (yaml.YAMLError, RecursionError) as error:
            mark = getattr(error, "problem_mark", None)
            fault = _("“%(name)s” is not valid YAML, near line %(line)d.")
            raise _invalid(fault, name=name, line=mark.line + 1 if mark else 1) from None
        if not (isinstance(document, dict) and document.get("dependencies")):
            raise _invalid(_("“%(name)s” has no list of “dependencies”."), name=name)
        try:
            return self._of_document(name, document)
        except Refusal as refusal:
            raise located(refusal, name) from None

    def _of_document(self, name: str, document: dict[str, Any]) -> Blueprint:
        for key in document.keys() - _YAML_KEYS:
            raise _unknown(key)
        blueprint = Blueprint(variables=_variables(document.get("variables") or {}))
        for entry in _listed(document["dependencies"]):
            if isinstance(entry, dict) and list(entry) == ["pip"]:
                lines = (line for each in _listed(entry["pip"]) for _, line in _lines(_word(each)))
                for line in lines:
                    blueprint.requirements += self._requirement(name, line)
                blueprint.dependencies.append("pip")
            else:
                blueprint.dependencies.append(self._dependency(_word(entry)))
            if len(blueprint.dependencies) + len(blueprint.requirements) > MAX_ENTRIES:
                raise _too_large(name)
        blueprint.dependencies = list(dict.fromkeys(blueprint.dependencies))
        blueprint.channels = self._channels(list(map(_word, _listed(document.get("channels")))))
        return blueprint

    def _channels(self, named: list[str]) -> list[str]:
        """As in conda, the default comes last unless it is refused: bioconda alone is no use."""
        channels = [self._channel(each) for each in named if each != "nodefaults"]
        is_whole = channels and "nodefaults" in named
        return list(dict.fromkeys(channels if is_whole else [*channels, DEFAULT_CHANNEL]))

    def _dependency(self, entry: str) -> str:
        channel, _colons, package = entry.rpartition("::")
        if package.startswith((".", "/", "~")) or package.endswith(_ARCHIVES):
            raise _only_here(entry)
        if not _DEPENDENCY.fullmatch(package):
            raise _unknown(entry)
        return f"{self._channel(channel)}::{package}" if channel else package

    def _channel(self, channel: str) -> str:
        """Anaconda's own channels come with terms that a host's owner has not accepted."""
        if channel == "defaults":
            self.drops_defaults = True
            return DEFAULT_CHANNEL
        is_named = _CHANNEL.fullmatch(channel) and channel != "local"
        return channel if is_named else _address(channel, channel)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """As pip reads them: joined at a backslash, and without comments. Each has its number."""
    parts: list[str] = []
    for number, line in enumerate([*text.split("\n"), ""], 1):
        parts.append(re.split(r"(?:^|\s)#", line, maxsplit=1)[0].rstrip())
        if not parts[-1].endswith("\\"):
            if joined := " ".join("".join(part.removesuffix("\\") for part in parts).split()):
                yield number - len(parts) + 1, joined
            parts = []


def _package(line: str) -> str:
    text, hashes = _HASHES.sub("", line), _HASHES.findall(line)
    if re.match(r"[./~\\]|[A-Za-z]:\\|[a-z+]+:/", text):
        return _download(text, line)
    try:
        requirement = Requirement(text)
    except (InvalidRequirement, RecursionError):
        if re.match(r"[\w.-]+ ?= ?\d", text):
            raise _written_for_conda(line) from None
        is_path = re.match(r"[\w.-]+[/\\]", text)
        raise (_only_here(line) if is_path else _unknown(line)) from None
    if requirement.url:
        _download(requirement.url, line)
    elif requirement.name.endswith(_ARCHIVES):
        raise _only_here(line)
    return " --hash=".join([str(requirement), *hashes])


def _download(address: str, line: str) -> str:
    if _COMMIT.fullmatch(address):
        return address
    if address.startswith("git+http"):
        text = _(
            "“%(entry)s” could differ from host to host. End it with @ and a commit's full id."
        )
        raise _invalid(text, entry=_shown(line))
    return _address(address, line)


def _address(address: str, line: str) -> str:
    if not _ADDRESS.fullmatch(address):
        raise _only_here(line)
    return address


def _variables(given: Any) -> dict[str, str]:
    if not isinstance(given, dict):
        raise _unknown("variables")
    for name, value in given.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or len(_word(value)) > 1000:
            raise _unknown(name)
    return given


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _word(value: Any) -> str:
    if not isinstance(value, str):
        raise _unknown(next(iter(value), "{}") if isinstance(value, dict) else "[…]")
    if phrases.storable(value, len(value)) != value:
        raise _unknown(value)
    return value.strip()


def _shown(entry: str) -> str:
    return phrases.storable(re.sub(r"(?<=://)[^/\s]*@", "…@", entry[:1000]), 200)


def _invalid(text: str, **values: Any) -> Refusal:
    return Refusal("bad_env", text, **values)


def _unknown(entry: str) -> Refusal:
    text = _(
        "“%(entry)s” is not understood. An environment is a requirements.txt with lines such as "
        "numpy==2.1, or an environment.yml with “channels” and “dependencies”."
    )
    return _invalid(text, entry=_shown(entry))


def _written_for_conda(entry: str) -> Refusal:
    text = _(
        "“%(entry)s” is written as for conda. Write a version as in numpy==2.1, or send the "
        "environment.yml that “conda env export --from-history” prints."
    )
    return _invalid(text, entry=_shown(entry))


def _only_here(entry: str) -> Refusal:
    text = _(
        "“%(entry)s” needs your own computer's files or logins, which hosts do not have. "
        "Name a published package instead, or send your code with the batch's files."
    )
    return _invalid(text, entry=_shown(entry))


def _too_large(name: str) -> Refusal:
    text = _("“%(name)s” is too long for an environment. List only the packages that jobs use.")
    return TooLarge("too_large", text, name=name)
