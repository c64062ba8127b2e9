"""The facts of a command line, whether click or argparse reads it."""

import argparse

import click

from tests.compatibility.facts import REQUIRED, Facts


def of_click(command, name):
    facts = Facts()
    _click_command(facts, [name], command.to_info_dict(click.Context(command)))
    return facts


def _click_command(facts, path, command):
    facts.add(path)
    places = (f"argument {number}" for number in range(1, 100))
    for param in command["params"]:
        names = param["opts"] + param["secondary_opts"]
        kind = param["type"]
        for name in names if param["param_type_name"] == "option" else [next(places)]:
            facts.add(
                [*path, name],
                "+flag" if param.get("is_flag") else f"+{kind['name']}",
                (param["multiple"] or param["nargs"] == -1) and "+many",
                param["nargs"] > 1 and f"-takes={param['nargs']}",
                param["required"] and REQUIRED,
                param["envvar"] and f"+${param['envvar']}",
                *(f"-{end}={kind[end]}" for end in ("min", "max") if kind.get(end) is not None),
                *_values(kind.get("choices"), param["default"]),
            )
    for name, inner in command.get("commands", {}).items():
        _click_command(facts, [*path, name], inner)


def of_argparse(parsers, name):
    facts = Facts()
    for command, parser in parsers.items():
        facts.add([name, command])
        places = (f"argument {number}" for number in range(1, 100))
        for action in parser._actions:
            kind = getattr(action.type, "__name__", "text")
            for flag in action.option_strings or [next(places)]:
                facts.add(
                    [name, command, flag],
                    "+flag" if action.nargs == 0 else f"+{kind}",
                    (action.nargs in ("*", "+") or type(action) is argparse._AppendAction)
                    and "+many",
                    action.required and REQUIRED,
                    *_values(action.choices, action.default),
                )
    return facts


def _values(choices, default):
    yield from [*(f"+{choice}" for choice in choices), "-choices"] if choices else []
    if isinstance(default, str | int | float) and default is not False:
        yield f"+default={default}"
