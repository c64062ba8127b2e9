"""Signs that a valid batch will not do what was meant. A sensible batch shows none of them."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from django.utils.translation import gettext as _

from scheduler.apps.definition import Definition
from scheduler.apps.params import as_text
from scheduler.batches.rules import Rules
from scheduler.batches.scripts import SHELLS
from scheduler.batches.spec import file_names
from scheduler.errors import nearest

Spec = Mapping[str, Any]

NAMES_SHOWN = 5
_SCRIPT = re.compile(r"[\w.][\w./ -]*\.(py|r|sh|bash|pl|rb|jl|js|m|lua)", re.IGNORECASE)
_INTERPRETER = re.compile(r"python[\d.]*|Rscript|perl|ruby|julia|node|octave|lua|uv")
_SHELL_SYNTAX = re.compile(r"[12&]?>>?|<|\|\|?|&&|;")
_SEPARATOR_FLAG = re.compile(r"-[dFst]|--?[\w-]*(sep|delim)[\w-]*")
_TAKE_OPERATORS = {"expr", "test", "[", "find", "tr", "ssh", "parallel"}
_HARMLESS = re.compile(
    r"\.(git(ignore|attributes|keep|modules|hub)|editorconfig|python-version|Rprofile|DS_Store)"
)


def about(spec: Spec, definition: Definition, rules: Rules) -> list[str]:
    """The warnings for a submission whose jobs ``rules`` has checked."""
    command = rules.recipe.command
    files = list(dict.fromkeys([*(f.name for f in rules.recipe.sent_files), *file_names(spec)]))
    # Folders in an archive may share a script that lies beside them.
    unseen_files = bool(rules.recipe.archive) and spec.get("per") == "folder"
    # These two say more exactly why values go unused.
    mistyped = [*_mistyped_headings(rules), *_dollar_names(rules)]
    return [
        *(mistyped or _unused_values(spec, definition, rules)),
        *_overridden_params(spec, rules),
        *(() if unseen_files else _unsent_script(command, files)),
        *_shell_syntax(command),
        *_no_outputs(rules, files),
        *_hidden_files(command, files),
    ]


def about_command(command: list[str], files: list[str]) -> list[str]:
    return [*_unsent_script(command, files), *_shell_syntax(command)]


def _mistyped_headings(rules: Rules) -> Iterator[str]:
    """Such a heading would leave every job with the default, and nothing would fail."""
    text = _("The app has no parameter “%(name)s”. Did you mean “%(word)s”?")
    columns = rules.recipe.columns
    not_given = [name for name in rules.declared if name not in columns]
    for name in columns:
        if name not in (*rules.wanted, "name", "input") and (word := nearest(name, not_given)):
            yield text % {"name": name, "word": word}


def _varied(rules: Rules) -> list[str]:
    """The names of the values that come from the table, the array or the like."""
    recipe = rules.recipe
    if recipe.array:
        return ["index"]
    return rules.each_params if recipe.archive else recipe.columns


def _dollar_names(rules: Rules) -> Iterator[str]:
    text = _("“$%(name)s” is not filled in. For the job's value, write {%(name)s}.")
    recipe, line = rules.recipe, " ".join(rules.recipe.command)
    unused = {*_varied(rules), *dict(recipe.grid), *recipe.params} - set(rules.wanted)
    shell_variables = re.findall(r"(?<![\w-])(\w+)=", line) + re.findall(r"\bfor (\w+)", line)
    for name in dict.fromkeys(re.findall(r"(?<![\w$])\$(\w+)", line)):
        if name in unused and name not in shell_variables:
            yield text % {"name": name}


def _unused_values(spec: Spec, definition: Definition, rules: Rules) -> Iterator[str]:
    reads_job_name = any("BATCHYARD_JOB" in word for word in rules.recipe.command)
    if reads_job_name or {"prepare_job", "prepare_outputs"} & set(definition.hooks):
        return
    text = _(
        "No value from “%(source)s” is used, so it does not change what the jobs run. "
        "A command takes one as %(examples)s."
    )
    sources = {key: _varied(rules) for key in ("table", "each", "array") if key in spec}
    for source, names in (sources | {"grid": list(spec.get("grid", {}))}).items():
        if names and set(names).isdisjoint(rules.wanted):
            examples = _some([f"{{{name}}}" for name in names])
            yield text % {"source": source, "examples": examples}


def _overridden_params(spec: Spec, rules: Rules) -> Iterator[str]:
    text = _("Every job has its own “%(name)s”, so the value given for the batch is never used.")
    grid = spec.get("grid", {})
    own = {name for name in _varied(rules) if name not in rules.inherited}
    own |= {name for name in grid if all(as_text(value).strip() for value in grid[name])}
    for name, value in spec.get("params", {}).items():
        # The form sends the defaults that it shows, whether or not anybody chose them.
        default = rules.declared[name].default if name in rules.declared else None
        if name in own and as_text(value) not in ("", as_text("" if default is None else default)):
            yield text % {"name": name}


def _unsent_script(command: list[str], files: list[str]) -> Iterator[str]:
    text = _("“%(name)s” is not among the batch's files, so jobs will not find it. Send it too.")
    script = _script_in(command)
    # A bare name, such as spades.py, may be a program on the hosts that reads the files.
    on_path = bool(files) and command[:1] == [script] and "/" not in script
    if script and not on_path and posixpath.normpath(script) not in files:
        yield text % {"name": script}


def _script_in(command: list[str]) -> str:
    """The script that a command runs. Any other word that looks like one may be a mere name."""
    runs_next = True
    for word in command:
        if runs_next and _SCRIPT.fullmatch(word):
            return word
        if word in ("-c", "-e", "-m"):
            break
        program = PurePosixPath(word).name
        is_interpreter = program in SHELLS or bool(_INTERPRETER.fullmatch(program))
        runs_next = is_interpreter or (runs_next and (word.startswith("-") or word == "run"))
    return ""


def _shell_syntax(command: list[str]) -> Iterator[str]:
    text = _(
        "“%(word)s” reaches the program as an argument, because a command never meets a shell. "
        "Put the line in a script, or run it with sh -c '…'."
    )
    program = PurePosixPath(command[0]).name if command else ""
    if program in _TAKE_OPERATORS or (program in SHELLS and "-c" in command):
        return
    for position, word in enumerate(command):
        if word == "2>&1" or (_SHELL_SYNTAX.fullmatch(word) and not _is_data(command, position)):
            yield text % {"word": word}
            return


def _is_data(command: list[str], position: int) -> bool:
    """As in ``cut -d '|'``, or ``grep -c '>'`` for the headers of a FASTA file."""
    if position in (0, len(command) - 1) or _SEPARATOR_FLAG.fullmatch(command[position - 1]):
        return True
    return command[0].endswith("grep") and all(w.startswith("-") for w in command[1:position])


def _no_outputs(rules: Rules, files: list[str]) -> Iterator[str]:
    if rules.recipe.command and files and not rules.recipe.outputs:
        yield _(
            "No outputs are named, so only what the jobs print comes back. "
            "To keep files that they write, name them as outputs."
        )


def _hidden_files(command: list[str], files: list[str]) -> Iterator[str]:
    text = _("Hidden files are among those sent, and hosts can read them: %(names)s.")
    meant = {word.removeprefix("./") for word in command}
    if hidden := [name for name in files if _is_hidden(name) and name not in meant]:
        yield text % {"names": _some(hidden)}


def _is_hidden(name: str) -> bool:
    return any(part.startswith(".") and not _HARMLESS.fullmatch(part) for part in name.split("/"))


def _some(names: list[str]) -> str:
    return ", ".join(names[:NAMES_SHOWN]) + (", …" if len(names) > NAMES_SHOWN else "")
