"""Keeping the log. Each function joins the caller's transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from django.contrib.auth.models import Group, Permission
from django.contrib.contenttypes.models import ContentType
from django.db import models, transaction

from scheduler.audit.models import Change
from scheduler.database.sets import walk
from scheduler.phrases import storable
from scheduler.submitters.models import Submitter

SECRETS = {"password", "digest", "secret", "key"}
"""Fields of which the log says only that they changed."""

_RESTLESS = {"last_seen", "last_login", "last_used_at", "stored_record"}
_RESTLESS |= {"warned_of", "winding_up", "deactivated_at", "boinc_hash", "boinc_email"}
_RESTLESS |= {"due_at", "trouble", "targets", "boinc_cpid", "boinc_seqno", "boinc_aborts"}
"""Fields that change by themselves."""


def added(row: models.Model, *, actor: Submitter | None) -> None:
    fields = {name: [None, value] for name, value in _contents(row).items()}
    _entry(row, Change.Action.ADDED, actor, fields).save()


def deleted(row: models.Model, *, actor: Submitter | None) -> None:
    """Call it before the row is deleted."""
    fields = {name: [value, None] for name, value in _contents(row).items()}
    _entry(row, Change.Action.DELETED, actor, fields).save()


@contextmanager
def changing(row: models.Model, *, actor: Submitter | None) -> Iterator[None]:
    """Log how the block changed the stored row, if it did."""
    with transaction.atomic():
        before = snapshot(row)
        yield
        changed(row, before, actor=actor)


def changed(row: models.Model, before: dict[str, Any], *, actor: Submitter | None) -> None:
    """``before`` is a `snapshot`, or the part of one that matters."""
    noted(row, _differences(before, snapshot(row)), actor=actor)


def noted(row: models.Model, fields: dict[str, list], *, actor: Submitter | None) -> None:
    """Log old and new values that the row itself does not hold."""
    if fields:
        _entry(row, Change.Action.CHANGED, actor, fields).save()


def update(rows: models.QuerySet, *, actor: Submitter | None, **values: Any) -> int:
    """`QuerySet.update`, logged, in short transactions. Returns how many rows differed."""
    count, after = 0, _plain(values)
    # The caller's joins may be ones that cannot be locked.
    for chunk in walk(rows.select_related(None).only("pk")):
        with transaction.atomic():
            these = rows.model._default_manager.filter(pk__in=[row.pk for row in chunk])
            list(these.select_for_update(no_key=True).order_by("pk").values_list("pk"))
            these = these.filter(pk__in=rows.values("pk")).exclude(**values)
            entries = []
            for row in these:
                before = _plain({name: getattr(row, name) for name in values})
                entries.append(
                    _entry(row, Change.Action.CHANGED, actor, _differences(before, after))
                )
            Change.objects.bulk_create(entries)
            count += these.update(**values)
    return count


def snapshot(row: models.Model) -> dict[str, Any]:
    """The row as it is stored now, with related rows by name."""
    stored = row._meta.base_manager.get(pk=row.pk)
    fields = row._meta.concrete_fields
    # Such a field only mirrors its column for the active language.
    mirrors = {f.translated_field.name for f in fields if hasattr(f, "translated_field")}
    names = [field.name for field in fields if field.name not in mirrors | _RESTLESS]
    values = {name: getattr(stored, name) for name in names}
    for field in row._meta.many_to_many:
        values[field.name] = sorted(map(_name, getattr(stored, field.name).all()))
    if isinstance(stored, Group):
        values |= _kept_beside(stored)
    return _plain(values)


def _name(row: models.Model) -> str:
    return row.codename if isinstance(row, Permission) else str(row)


def _kept_beside(group: Group) -> dict[str, Any]:
    """Django's group has no room for these, but to an admin they are part of it."""
    [values] = Group.objects.filter(pk=group.pk).values("share__share", "quota__quota_bytes")
    return {**values, "user": sorted(group.user_set.values_list("username", flat=True))}


def _contents(row: models.Model) -> dict[str, Any]:
    """What was chosen for a row: its named fields that are neither empty nor the default."""
    fields = row._meta.concrete_fields
    dull = SECRETS | {f.name for f in fields if not f.editable or f.primary_key}
    dull |= {f.name for f in fields if f._verbose_name is None}  # type: ignore[attr-defined]
    defaults = _plain({f.name: f.get_default() for f in fields})
    return {
        name: value
        for name, value in snapshot(row).items()
        if name not in dull and value not in (None, "", [], defaults.get(name))
    }


def _plain(values: dict[str, Any]) -> dict[str, Any]:
    return msgspec.to_builtins(values, enc_hook=str)


def _differences(before: dict[str, Any], after: dict[str, Any]) -> dict[str, list]:
    return {
        name: [] if name in SECRETS else [old, after[name]]
        for name, old in before.items()
        if old != after[name]
    }


def _entry(row: models.Model, action: str, actor: Submitter | None, fields: dict) -> Change:
    return Change(
        actor=actor,
        action=action,
        kind=ContentType.objects.get_for_model(row),
        object_id=str(row.pk),
        label=storable(str(row), 200),
        fields=fields,
    )
