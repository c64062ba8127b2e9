"""Keeping an app's `Label` rows in step with its app.toml, without undoing an admin's work."""

from collections.abc import Iterator
from typing import Any

from django.db import transaction

from scheduler.apps import columns, script
from scheduler.apps.columns import Texts
from scheduler.apps.definition import Definition
from scheduler.apps.models import SCRIPT, App, Label
from scheduler.site import schema

MAX_CHOICE_ROWS = 20
"""Of a longer list, only the choices that app.toml labels get a row."""


def sync(app: App, definition: Definition) -> None:
    """Take over the texts that ``definition`` changes. Call it before it becomes current."""
    before = dict(_texts(app.current.definition)) if app.current else {}
    rows = {(label.param, label.choice): label for label in app.labels.all()}
    for (param, choice), fields in _texts(definition):
        label = rows.pop((param, choice), None) or Label(app=app, param=param, choice=choice)
        for field, new in fields.items():
            old = before.get((param, choice), {}).get(field, {}) if label.pk else {}
            columns.follow(label, field, old, new)
        label.save()
    Label.objects.filter(pk__in=[label.pk for label in rows.values()]).delete()


def _texts(definition: Definition) -> Iterator[tuple[tuple[str, str], dict[str, Texts]]]:
    for param in definition.params:
        yield (param.name, ""), {"text": param.labels, "help": param.helps}
        few = len(param.choices) <= MAX_CHOICE_ROWS
        for choice in filter(None, dict.fromkeys(param.choices if few else param.choice_labels)):
            yield (param.name, choice), {"text": param.choice_labels.get(choice, {})}


@transaction.atomic
def catch_up(**kwargs: Any) -> None:
    """After an upgrade, give installed apps their rows, and the built-in one its languages."""
    if not schema.is_migrated():
        return
    for app in App.objects.filter(labels=None).exclude(current=None).select_related("current"):
        sync(app, app.version.definition)
    for app in App.objects.filter(name=SCRIPT):
        for field, texts in script.TEXTS.items():
            columns.write(app, field, texts | columns.read(app, field))
        app.save()
