"""A submission as the lines that make the same batch, when run in the folder of its files."""

import glob
import re
import shlex
from collections.abc import Iterator
from keyword import iskeyword
from typing import Any

from django.urls import reverse

from portal.snippets import writing
from portal.snippets.writing import Snippets, option, words
from scheduler.batches.again import grouped

Keys = dict[str, Any]

MOST_NAMED = 12
"""More files than this are given by their folders and suffixes."""

_FLAGS = {"files": "--file", "outputs": "--output", "params": "--param", "datasets": "--dataset"}
_FILE_KEYS = ("files", "table", "each")


def for_submission(site: str, submission: Keys) -> Snippets:
    keys = {key: _names(value) if key in _FILE_KEYS else value for key, value in submission.items()}
    local = keys | {
        key: list(_paths(keys[key], by_folder=key == "each" and keys.get("per") == "folder"))
        for key in keys.keys() & _FILE_KEYS
    }
    if "table" in local:
        [local["table"]] = local["table"]
    named = {key + "_" * iskeyword(key): value for key, value in local.items()}
    return Snippets(
        cli=writing.cli(site, "submit", *_flags(local)),
        python=writing.python(site, writing.call("batch = client.submit", **named)),
        curl=_curl(site, keys),
    )


def for_pipeline(site: str, submission: Keys) -> Snippets:
    """Its keys stay in pipeline.toml, so only its files and an earlier batch are named."""
    names = _names(submission.get("files", []))
    earlier = {key: submission[key] for key in ("again", "without") if key in submission}
    local = earlier | ({"files": list(_paths(names, by_folder=False))} if names else {})
    fields = [("again", earlier["again"])] if earlier else []
    fields += [("without", label) for label in earlier.get("without", [])]
    parts = [words("--form-string", f"{key}={value}") for key, value in fields]
    parts += _file_parts("files", names)
    return Snippets(
        cli=writing.cli(site, "submit pipeline.toml", *_flags(local)),
        python=writing.python(
            site, writing.call("batch = client.submit", "pipeline.toml", **local)
        ),
        curl=writing.curl(site, reverse("api:batches"), "-F batch=@pipeline.toml", *parts),
    )


def _names(files: Any) -> list[str]:
    return [file["name"] for file in (files if isinstance(files, list) else [files])]


def _paths(names: list[str], *, by_folder: bool) -> Iterator[str]:
    """With ``by_folder``, the client would take a bare folder for one job."""
    for path in grouped(names, MOST_NAMED):
        if by_folder and path.endswith("/"):
            yield "*/**" if path == "*/" else f"./{glob.escape(path)}**"
        else:
            yield f"./{path}" if path.startswith("~") else path


def _flags(keys: Keys) -> Iterator[str]:
    for key, value in keys.items():
        flag = _FLAGS.get(key, f"--{key.replace('_', '-')}")
        match key:
            case "command":
                continue
            case "unpack" | "copies" | "network" | "warm":
                yield f"--{'' if value else 'no-'}{key}"
            case "fresh_env":
                yield flag
            case "params":
                yield from (option(flag, f"{name}={text}") for name, text in value.items())
            case "grid" if value:
                for name, texts in value.items():
                    yield " ".join(option(flag, f"{name}={text}") for text in texts)
            case _:
                values = value if isinstance(value, list | dict) else [value]
                yield from (option(flag, each) for each in values or [""])
    if "command" in keys:
        yield f"-- {_arguments(keys['command'])}"


def _arguments(command: str) -> str:
    """A command never meets a shell, so the one that this line is pasted into must not read it."""
    try:
        return words(*shlex.split(command))
    except ValueError:  # A quote is still open. The server will say so.
        return words(command)


def _curl(site: str, keys: Keys) -> str:
    route = reverse("api:batches")
    plain = {key: value for key, value in keys.items() if key not in _FILE_KEYS}
    parts = [part for key in _FILE_KEYS for part in _file_parts(key, keys.get(key, []))]
    if not parts:
        return writing.curl(site, route, data=plain)
    batch = words("--form-string", f"batch={writing.as_json(plain)}")
    return writing.curl(site, route, batch, *parts)


def _file_parts(key: str, names: list[str]) -> Iterator[str]:
    """Without ``filename``, curl would drop a file's folders from its name."""
    if len(names) > MOST_NAMED:
        found = f"find {' '.join(map(_shell_pattern, grouped(names, MOST_NAMED)))} -type f"
        tidy = r's,^\./,,; s,//,/,; s,",\\\\\\",g'
        field = rf's,.*,-F "{key}=@\\"./&\\";filename=\\"&\\"",'
        yield f"--config <({found} | sort -Vu | sed {words(f'{tidy}; {field}')})"
        return
    for name in names:
        if re.fullmatch(r"\w[\w.-]*", name):
            yield words("-F", f"{key}=@{name}")
        else:
            quoted = re.sub(r'[\\"]', r"\\\g<0>", name)
            yield words("-F", f'{key}=@"./{quoted}";filename="{quoted}"')


def _shell_pattern(label: str) -> str:
    star, rest = ("*", label[1:]) if label.startswith("*") else ("", label)
    return f"./{star}{words(rest) if rest else ''}"
