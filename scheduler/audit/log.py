"""Keeping the log. Each function joins the caller's transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from django.contrib.contenttypes.models import ContentType
from django.db import models, transaction

from scheduler.audit.models import Change
from scheduler.reasons import storable
from scheduler.submitters.models import Submitter

SECRETS = {"password", "digest", "secret", "key"}
"""Fields of which the log says only that they changed."""


def added(row: models.Model, *, actor: Submitter | None) -> None:
    _record(row, Change.Action.ADDED, actor, {})


def deleted(row: models.Model, *, actor: Submitter | None) -> None:
    """Call it before the row is deleted."""
    _record(row, Change.Action.DELETED, actor, {})


@contextmanager
def changing(row: models.Model, *, actor: Submitter | None) -> Iterator[None]:
    """Log how the block changed the stored row, if it did."""
    with transaction.atomic():
        before = snapshot(row)
        yield
        changed(row, before, actor=actor)


def changed(row: models.Model, before: dict[str, Any], *, actor: Submitter | None) -> None:
    differences = {
        name: [] if name in SECRETS else [before[name], value]
        for name, value in snapshot(row).items()
        if value != before[name]
    }
    if differences:
        _record(row, Change.Action.CHANGED, actor, differences)


def snapshot(row: models.Model) -> dict[str, Any]:
    """The row as it is stored now, with related rows by name."""
    stored = type(row)._base_manager.get(pk=row.pk)
    values = {field.name: getattr(stored, field.name) for field in row._meta.concrete_fields}
    for field in row._meta.many_to_many:
        values[field.name] = sorted(map(str, getattr(stored, field.name).all()))
    return msgspec.to_builtins(values, enc_hook=str)


def _record(row: models.Model, action: str, actor: Submitter | None, fields: dict) -> None:
    Change.objects.create(
        actor=actor,
        action=action,
        kind=ContentType.objects.get_for_model(row),
        object_id=str(row.pk),
        label=storable(str(row), 200),
        fields=fields,
    )
