"""The facts of what a module exports: signatures, attributes and base classes."""

import dataclasses
import inspect
import re
import typing
from contextlib import suppress

from tests.compatibility.facts import REQUIRED, Facts

_PROTOCOLS = {"__init__", "__enter__", "__exit__", "__iter__", "__getitem__", "__len__"}


def facts_of(module):
    facts = Facts()
    for name in module.__all__:
        path, value = [f"{module.__name__}.{name}"], getattr(module, name)
        facts.add(path)
        if inspect.isclass(value):
            _class(facts, path, value)
        elif callable(value):
            _function(facts, path, value)
    return facts


def _class(facts, path, kind):
    facts.add(path, *(f"+{base.__name__}" for base in kind.__mro__[1:-1]))
    for owner in (base for base in reversed(kind.__mro__) if base.__module__ != "builtins"):
        for name in [*inspect.get_annotations(owner), *_set_in_init(owner)]:
            if not name.startswith("_"):
                facts.add([*path, name], "+attribute")
        for name in vars(owner):
            if name in _PROTOCOLS or not name.startswith("_"):
                member = getattr(kind, name)
                if inspect.isfunction(member) or inspect.ismethod(member):
                    _function(facts, [*path, name], member)
                else:
                    facts.add([*path, name], "+attribute")


def _set_in_init(kind):
    if "__init__" in vars(kind) and not dataclasses.is_dataclass(kind):
        with suppress(OSError, TypeError):
            source = inspect.getsource(kind.__init__)
            return re.findall(r"\bself\.(\w+)(?=(?:, self\.\w+)*(?::[^=\n]+)? = )", source)
    return []


def _function(facts, path, function):
    signature = inspect.signature(function)
    facts.add(path, "+callable", *(f"-gives={k}" for k in _kinds(signature.return_annotation)))
    parameters = [each for each in signature.parameters.values() if each.name != "self"]
    for place, each in enumerate(parameters, 1):
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind)
        has_default = each.default is not each.empty
        facts.add(
            [*path, stars or each.name],
            each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD) and f"+place={place}",
            each.kind == each.POSITIONAL_ONLY and "-nameless",
            f"+default={each.default!r}" if has_default else not stars and REQUIRED,
            *(f"+{kind}" for kind in _kinds(each.annotation)),
        )


def _kinds(annotation):
    """The outer type of each member of a union, by its bare name."""
    if annotation is inspect.Signature.empty:
        return []
    if isinstance(annotation, typing.ForwardRef):
        annotation = annotation.__forward_arg__
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    text = re.sub(r"^Optional\[(.*)\]$", r"\1 | None", text)
    while (shorter := re.sub(r"\[[^\[\]]*\]", "", text)) != text:
        text = shorter
    return [member.strip(" '").rpartition(".")[2] for member in text.split("|")]
