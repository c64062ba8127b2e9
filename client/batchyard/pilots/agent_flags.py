"""Checking on the login node the flags that each agent will get, so that no pilot dies of them."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import click
from click.core import ParameterSource

from batchyard.agent.command import agent

_OURS = {
    **{name: f"--{name}" for name in ("url", "token", "name", "memory", "disk", "gpus")},
    "slots": "--cpus",
    "work_dir": "--scratch",
    "wall_time": "--wall-time",
    "exit_when_idle": "--exit-when-idle",
}
"""The agent's parameters that pilots set, and the flag that says how."""
_PATHS = ("probes", "sandbox_paths")


def read(words: Sequence[str]) -> dict[str, Any]:
    """The agent's parameters that ``words`` give."""
    command = click.Command(None, params=list(map(_for_node, agent.params)), add_help_option=False)
    try:
        context = command.make_context("agent", list(words))
    except click.UsageError as error:
        raise click.UsageError(f"The agent would refuse this. {error.format_message()}") from None
    given = {
        name: value
        for name, value in context.params.items()
        if context.get_parameter_source(name) == ParameterSource.COMMANDLINE
    }
    for name in given.keys() & _OURS.keys():
        raise click.UsageError(f"Pilots set that flag of the agent. Give {_OURS[name]} before --.")
    folders = [pair.partition("=")[2] for pair in given.get("datasets", ())]
    for path in (*folders, *(path for name in _PATHS for path in given.get(name, ()))):
        if not path.startswith("/"):
            raise click.UsageError(f"Pilots run elsewhere. Give {path!r} as an absolute path.")
    return given


def _for_node(parameter: click.Parameter) -> click.Parameter:
    """A path need not exist here."""
    parameter = copy(parameter)
    parameter.envvar = None
    if parameter.name in (*_PATHS, "datasets"):
        parameter.type = click.STRING
    return parameter
