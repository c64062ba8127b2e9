"""The part of the new-batch form that names an earlier batch."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from scheduler.steps.kinds import TAKING, StepKind

SOURCES = {
    StepKind.FROM.value: _("Each job of an earlier batch"),
    StepKind.GATHER.value: _("One job that gathers an earlier batch"),
}
_HELP = {
    StepKind.AFTER: _("Optional. No job starts until the batch with this number has succeeded."),
    StepKind.FROM: _(
        "Its number. Each job gets the name, parameters and outputs of one of its jobs. "
        "{inputs} is those files."
    ),
    StepKind.GATHER: _(
        "Its number. The job gets every job's outputs, in a folder for each. "
        "{inputs} is those files."
    ),
}


def fields() -> dict[str, forms.Field]:
    return {
        kind.value: forms.CharField(label=kind.label, help_text=help_text, required=False)
        for kind, help_text in _HELP.items()
    }


def named_in(given: Mapping[str, Any]) -> dict[str, Any]:
    """The step that a query or a submission asks for, if any."""
    return next(({kind: given[kind]} for kind in StepKind.values if given.get(kind)), {})


def initial(given: Mapping[str, Any]) -> dict[str, Any]:
    """The fields for such a step. Its number is kept if the other kind of source is chosen."""
    step = named_in(given)
    for kind in step.keys() & TAKING:
        return dict.fromkeys(TAKING, step[kind]) | {"source": kind}
    return step


def keys(values: Mapping[str, Any]) -> dict[str, Any]:
    kind = values["source"] if values["source"] in TAKING else StepKind.AFTER.value
    typed = str(values[kind])
    return {kind: int(typed) if typed.isascii() and typed.isdecimal() and not typed[18:] else typed}
