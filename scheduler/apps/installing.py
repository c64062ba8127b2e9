"""Installing an app from its folder."""

import hashlib
import os
from pathlib import Path
from typing import Any

import msgspec
from django.db import transaction
from django.utils.translation import gettext as _

from scheduler.apps import columns, defining, labels, script
from scheduler.apps import manifest as manifests
from scheduler.apps.definition import Definition, Program
from scheduler.apps.models import SCRIPT, App, AppFile, AppVersion
from scheduler.apps.params import in_language
from scheduler.audit import log
from scheduler.batches import scripts
from scheduler.environments import choosing
from scheduler.errors import Refusal
from scheduler.files.names import check_path
from scheduler.files.refs import FileRef
from scheduler.files.staging import Staging
from scheduler.site import schema
from scheduler.submitters.models import Submitter


def install(folder: Path, *, actor: Submitter | None = None) -> AppVersion:
    """Install the app in a folder. It becomes a new version only if something has changed."""
    manifest = manifests.read(folder)
    if manifest["name"].lower() == SCRIPT:
        text = _("The name “script” belongs to the built-in app. Choose another.")
        raise Refusal("duplicate_name", text)
    with Staging() as staging:
        files = _stage(folder, staging)
        definition = defining.define(folder, manifest, files)
        definition.blueprint = choosing.of_app(definition, files, staging.files.get)
        for program in definition.programs:
            scripts.check_line_ends(program.command, program.files, staging.files.get)
        contents = {file: staging.files[file.sha256].store() for file in files.values()}
    with transaction.atomic():
        known = App.objects.filter(name=manifest["name"]).first()
        before = log.snapshot(known) if known else None
        version = _store(manifest, definition, contents)
        if before:
            log.changed(version.app, before, actor=actor)
        else:
            log.added(version.app, actor=actor)
    return version


def _stage(folder: Path, staging: Staging) -> dict[str, FileRef]:
    """Every file but hidden ones, since hooks may import or read any of them."""
    files = {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if path.is_file() and not any(p.startswith((".", "__pycache__")) for p in name.parts):
            label = check_path(name.as_posix())
            if not os.access(path, os.R_OK):
                text = _("“%(name)s” cannot be read. Change its permissions, or remove it.")
                raise Refusal("missing_file", text, name=label)
            staged, executable = staging.add_path(path), os.access(path, os.X_OK)
            files[label] = FileRef(label, staged.sha256, staged.size, executable)
    return files


@transaction.atomic
def _store(
    manifest: dict[str, Any], definition: Definition, contents: dict[FileRef, dict[str, Any]]
) -> AppVersion:
    app, _created = App.objects.select_for_update().get_or_create(name=manifest["name"])
    digest = hashlib.sha256(msgspec.json.encode([definition, list(contents)])).hexdigest()
    if app.current and app.current.digest == digest:
        return app.current
    labels.sync(app, definition)
    texts, before = _texts(manifest), app.current.stored_definition if app.current else {}
    for field, new in texts.items():
        columns.follow(app, field, before.get(field, {}), new)
    app.current = app.versions.create(
        number=app.versions.count() + 1,
        digest=digest,
        stored_definition=msgspec.to_builtins(definition) | texts,
    )
    AppFile.objects.bulk_create(
        AppFile(version=app.current, name=file.name, executable=file.executable, **content)
        for file, content in contents.items()
    )
    app.save()
    return app.current


def _texts(manifest: dict[str, Any]) -> dict[str, columns.Texts]:
    """They are stored with the version, so that the next one can tell what it changes."""
    given = {
        "title": manifest.get("title") or {"en": manifest["name"]},
        "description": manifest.get("description", {}),
    }
    return {field: {"en": in_language(texts)} | texts for field, texts in given.items()}


def install_script_app(**kwargs: Any) -> None:
    """Make sure that the built-in app exists, once the database is fully migrated."""
    if not schema.is_migrated():
        return
    _store({"name": SCRIPT} | script.TEXTS, Definition(default=Program()), {})
