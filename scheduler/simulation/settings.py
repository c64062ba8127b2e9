"""The policy's rules, changed by ``RULE=VALUE``."""

from collections.abc import Iterable
from dataclasses import fields, replace
from typing import Any

from django.utils.translation import gettext as _

from scheduler.errors import Refusal, suggestion
from scheduler.formats.numbers import plain_number
from scheduler.policy.rules import Rules


def changed_rules(rules: Rules, settings: Iterable[str]) -> Rules:
    kinds = {field.name: field.type for field in fields(Rules)}
    for setting in settings:
        name, equals, typed = (part.strip() for part in setting.partition("="))
        if name not in kinds:
            text = _("There is no rule “%(name)s”. %(hint)s")
            raise Refusal("unknown_rule", text, name=name[:80], hint=suggestion(name, kinds))
        if not equals:
            raise Refusal("bad_rule", _("Write the setting as %(name)s=VALUE."), name=name)
        rules = replace(rules, **{name: _value(name, typed, whole=kinds[name] is int)})
    return rules


def _value(name: str, typed: str, *, whole: bool) -> Any:
    value = float(plain_number(typed))
    if value < 0:
        raise Refusal("bad_rule", _("%(name)s cannot be negative."), name=name)
    if whole and not value.is_integer():
        raise Refusal("bad_rule", _("%(name)s must be a whole number."), name=name)
    return int(value) if whole else value
