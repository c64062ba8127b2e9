"""Making a site what a backup says. The database changes in one transaction, or not at all."""

import gzip
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import msgspec
from django.contrib.contenttypes.models import ContentType
from django.core.files import File
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import DataError, IntegrityError, connection, transaction
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from scheduler.apps.models import SCRIPT, App
from scheduler.database import copying
from scheduler.database.sets import chunked, walk
from scheduler.errors import Refusal
from scheduler.files import disk, uploads
from scheduler.files.models import BLOCK, Blob, Transfer, Upload, storage_name
from scheduler.hosts.models import EnrolmentToken
from scheduler.nodes import joining
from scheduler.nodes.models import Node
from scheduler.pipelines import rewinding
from scheduler.site import pulses, schema
from scheduler.site.backups import archive
from scheduler.site.models import Lease
from scheduler.submitters.models import Submitter


def restore(path: Path, *, replace: bool = False) -> archive.Header:
    """The header that it returns has the secret key, which is the caller's to install."""
    present = schema.tables(applied) if (applied := schema.applied()) else {}
    if not replace:
        _require_empty(present)
    header = archive.check(path)
    tables = _tables_of(path, header)
    if Node._meta.db_table in present:
        _require_stopped()
    # SQLite can change its tables inside a transaction only if the checks are off before it.
    with connection.constraint_checks_disabled(), transaction.atomic():
        with _remembering_files(Blob._meta.db_table in present):
            copying.drop([*present.values(), MigrationRecorder.Migration] if present else [])
            schema.build(header.migrations)
            _load(path, tables)
            for name, last in header.last_ids.items():
                copying.set_last_id(tables[name], last)
            _require_sound(path)
            ContentType.objects.clear_cache()
            call_command("migrate", verbosity=0, interactive=False)
        _forget_what_was_under_way()
    copying.analyse()
    return header


def _require_empty(present: dict[str, copying.Table]) -> None:
    used = [Submitter.objects.all(), EnrolmentToken.objects.all(), App.objects.exclude(name=SCRIPT)]
    if any(rows.model._meta.db_table in present and rows.exists() for rows in used):
        text = (
            "This site has accounts, hosts or apps, so nothing was changed. "
            "Restore into an empty one, or add --replace to delete all that this one holds."
        )
        raise Refusal("not_empty", text)


def _require_stopped() -> None:
    """A server that was killed is still listed, so wait to see whether one is heard again."""
    heard = Node.objects.filter(heard_at__gt=timezone.now() - joining.PATIENCE)
    if not (before := set(heard.values_list("name", "heard_at"))):
        return
    end = time.monotonic() + joining.PULSE_SECONDS + 2
    while time.monotonic() < end:
        time.sleep(0.2)
        for name, _ in set(heard.values_list("name", "heard_at")) - before:
            text = "The server %(name)s is running, so nothing was changed. Stop it first."
            raise Refusal("running", text, name=name)


def _tables_of(path: Path, header: archive.Header) -> dict[str, copying.Table]:
    if unknown := schema.unknown(header.migrations):
        raise archive.too_new(path, header.version, f"the migration {unknown[0]}")
    tables = schema.tables(header.migrations)
    for name, columns in header.columns.items():
        if name not in tables or columns != copying.columns(tables[name]):
            raise archive.too_new(path, header.version, f"other columns in {name}")
    return tables


@contextmanager
def _remembering_files(any_: bool) -> Iterator[None]:
    """The files of the site that is replaced stay listed, so that they are collected."""
    with tempfile.TemporaryFile("w+") as hashes:
        if any_:
            hashes.writelines(
                f"{pk}\n" for pk in Blob.objects.values_list("pk", flat=True).iterator()
            )
        yield
        hashes.seek(0)
        for lines in chunked(hashes):
            blobs = [Blob(sha256=line.strip(), touched_at=timezone.now()) for line in lines]
            Blob.objects.bulk_create(blobs, ignore_conflicts=True)


def _load(path: Path, tables: dict[str, copying.Table]) -> None:
    for member in archive.members(path):
        match member.name.split("/"):
            case ["tables", name, _]:
                _load_rows(member, tables[name])
            case ["files", sha256]:
                _load_file(member, sha256)


def _load_rows(member: archive.Member, table: copying.Table) -> None:
    try:
        copying.write(table, msgspec.msgpack.decode(gzip.decompress(member.read())))
    except DataError as error:  # SQLite holds values that PostgreSQL does not.
        text = "This database cannot hold a row of %(table)s, so nothing was changed: %(error)s"
        raise Refusal("unfit_row", text, table=table._meta.db_table, error=str(error)) from error


def _require_sound(path: Path) -> None:
    try:
        connection.check_constraints()
    except IntegrityError as error:
        text = "A row in %(path)s points to one that it lacks, so nothing was changed: %(error)s"
        raise Refusal("backup_damaged", text, path=path, error=str(error)) from error


def _load_file(member: archive.Member, sha256: str) -> None:
    with disk.scratch_folder() as folder, Path(folder, "file").open("w+b") as file:
        shutil.copyfileobj(member, file, BLOCK)
        file.seek(0)
        if member.sha256() == sha256:  # One that was damaged when it was backed up is left out.
            default_storage.save(storage_name(sha256), File(file, file.name))


def _forget_what_was_under_way() -> None:
    """A backup has neither the bytes of unfinished uploads, nor the processes that were running."""
    for upload in chain.from_iterable(walk(Upload.objects.filter(file=None))):
        uploads.terminate(upload)
    rewinding.take_back_stages(timezone.now())
    for model in (Transfer, Lease, Node):
        model._default_manager.all().delete()
    pulses.forget()
