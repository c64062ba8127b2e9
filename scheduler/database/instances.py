"""Model instances without `Model.__init__`, which costs more than reading or writing their rows.

They are the same in every other way, but no ``pre_init`` or ``post_init`` signal is sent.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS
from django.db.models import Model
from django.db.models.base import ModelState

M = TypeVar("M", bound=Model)


def stored(model: type[M], values: dict[str, Any]) -> M:
    """A row that was read, from ``values`` by attribute name. The fields left out are deferred."""
    row = object.__new__(model)
    state = values["_state"] = ModelState()
    state.adding, state.db, state.fields_cache = False, DEFAULT_DB_ALIAS, {}
    row.__dict__ = values
    return row


def new(model: type[M], **given: Any) -> M:
    """What ``model(**given)`` gives."""
    constants, factories, relations = _defaults(model)
    related = {name: given.pop(name) for name in relations if name in given}
    values = constants | given
    for name, make in factories:
        if name not in given:
            values[name] = make()
    for name, other in related.items():
        values[relations[name]] = other and other.pk
    row = stored(model, values)
    row._state.adding, row._state.fields_cache = True, related
    return row


def link(row: Model, name: str, other: Model | None) -> None:
    """Hand a row the instance that its relation ``name`` already points to."""
    row._state.fields_cache[name] = other


@cache
def _defaults(
    model: type[Model],
) -> tuple[dict[str, Any], list[tuple[str, Callable[[], Any]]], dict[str, str]]:
    fields = model._meta.concrete_fields
    factories = [(f.attname, f.default) for f in fields if f.has_default() and callable(f.default)]
    relations = {field.name: field.attname for field in fields if field.is_relation}
    return {field.attname: field.get_default() for field in fields}, factories, relations
