"""Programs built on BOINC's API, which the client runs as they are."""

import re

from batchyard import names, wire
from scheduler.apps.definition import Definition, TemplateFile
from scheduler.dispatch.models import Attempt
from scheduler.phrases import gettext as _

MAX_ARGUMENTS = 90
MAX_COMMAND_BYTES = 30_000
"""The client has room for 100 arguments, and Windows for 32,767 characters."""

_PLAIN = re.compile(r"""[^\s"']\S*""", re.ASCII)
_UNFIT_NAME = re.compile(r"\.\.|[%<&]|^\s|\s$")


def declared(files: list[TemplateFile], name: str) -> TemplateFile:
    """A file that no template declares is copied, so that any way of opening it works."""
    return next((file for file in files if file.name == name), TemplateFile(name, copy=True))


def input_terms(definition: Definition, name: str) -> TemplateFile:
    return declared(definition.templates.inputs if definition.templates else [], name)


def output_terms(definition: Definition, name: str) -> TemplateFile:
    return declared(definition.templates.outputs if definition.templates else [], name)


def outputs_of(attempt: Attempt) -> list[TemplateFile]:
    """Each is uploaded to the slot of its position."""
    batch = attempt.job.batch
    outputs = dict.fromkeys(batch.plan.recipe.outputs_of(attempt.job.params))
    return [output_terms(batch.version.definition, name) for name in outputs]


def max_bytes(output: TemplateFile, job_limit: int) -> int:
    return min(output.max_bytes or job_limit, job_limit)


def command_line(arguments: list[str], platform: str) -> str:
    return " ".join(_quoted(argument, platform) or "" for argument in arguments)


def _quoted(argument: str, platform: str) -> str | None:
    """None where no spelling gets it through the client unchanged."""
    if not argument or re.search(r"[<\x00-\x1f]", argument):
        return None
    if platform.startswith("windows"):
        escaped = re.sub(r'(\\*)("|$)', lambda m: m[1] * 2 + (m[2] and '\\"'), argument)
        return f'"{escaped}"' if re.search('[ "]', argument) else argument
    if _PLAIN.fullmatch(argument):
        return argument
    return next((quote + argument + quote for quote in "\"'" if quote not in argument), None)


def obstacle(attempt: Attempt, job: wire.Assignment, platform: str) -> str:
    """Why the client cannot be told of this job, if it cannot."""
    program, *arguments = job.command
    outputs = [output.name for output in outputs_of(attempt)]
    unfit = [
        *(name for name in outputs if names.is_glob(name) or name.endswith("/")),
        *(name for name in [*outputs, *(f.name for f in job.files)] if not _can_open(name)),
        *(argument for argument in arguments if not _quoted(argument, platform)),
        *arguments[MAX_ARGUMENTS:],
    ]
    if len(line := command_line(arguments, platform).encode()) > MAX_COMMAND_BYTES:
        unfit.append(line[:60].decode(errors="ignore"))
    if program.removeprefix("./") not in {file.name for file in attempt.program.files}:
        unfit.insert(0, program)
    text = _("BOINC's client cannot pass “%(name)s” to a program on its API. Change or remove it.")
    return text % {"name": unfit[0][:200]} if unfit else ""


def _can_open(name: str) -> bool:
    return not _UNFIT_NAME.search(name) and len(name.encode()) < 256
