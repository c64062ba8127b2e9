"""Backing up a site while it runs."""

import gzip
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import msgspec
from django.conf import settings
from django.core.files.storage import default_storage
from django.db.models import Exists, OuterRef, Q

from batchyard.version import __version__
from scheduler.database import copying
from scheduler.errors import Refusal
from scheduler.files import disk
from scheduler.files.models import Blob, storage_name
from scheduler.site import background, schema
from scheduler.site.backups import archive
from scheduler.site.models import Milestone

MILESTONE = "backup"
PIECE_BYTES = 4 * 1024 * 1024


@dataclass
class Contents:
    rows: int = 0
    files: int = 0
    damaged: list[str] = field(default_factory=list)


def back_up(path: Path, now: datetime, *, keep_going: bool = False) -> Contents:
    """The database is taken as it is, so a site can be backed up before it is migrated."""
    contents = Contents()
    migrations = _migrations()
    tables = schema.tables(migrations)
    with (
        archive.writing(path) as writer,
        background.held(f"backup:{uuid.uuid4().hex}"),  # No file is collected meanwhile.
        tempfile.TemporaryFile("w+", dir=path.parent) as hashes,
    ):
        # It ends before the files are copied, since it keeps the database from tidying up.
        with copying.snapshot():
            writer.add_bytes(archive.HEADER, msgspec.json.encode(_header(migrations, tables, now)))
            for name, table in tables.items():
                for number, (count, piece) in enumerate(_pieces(copying.read(table))):
                    writer.add_bytes(f"tables/{name}/{number}.msgpack.gz", piece)
                    contents.rows += count
            hashes.writelines(f"{sha256}\n" for sha256 in _in_use(tables[Blob._meta.db_table]))
        hashes.seek(0)
        for sha256 in map(str.strip, hashes):
            if _add_file(writer, sha256):
                contents.files += 1
            elif keep_going:
                contents.damaged.append(sha256)
            else:
                raise _damaged(sha256)
    with disk.unless_full():
        Milestone.mark(MILESTONE, now)
    return contents


def _migrations() -> set[schema.Key]:
    migrations = schema.applied()
    if not any(app == "scheduler" for app, _ in migrations):
        text = "There is no site here to back up. Check BATCHYARD_DATA and DATABASE_URL."
        raise Refusal("no_site", text)
    return migrations


def _header(
    migrations: set[schema.Key], tables: dict[str, copying.Table], now: datetime
) -> archive.Header:
    return archive.Header(
        format=archive.FORMAT,
        version=__version__,
        made_at=now,
        secret_key=settings.SECRET_KEY,
        migrations=migrations,
        columns={name: copying.columns(table) for name, table in tables.items()},
        last_ids={name: last for name, table in tables.items() if (last := copying.last_id(table))},
    )


def _pieces(rows: Iterable[copying.Row]) -> Iterator[tuple[int, bytes]]:
    """Rows a few megabytes at a time, and how many. MessagePack keeps bytes and times exact."""

    def packed() -> tuple[int, bytes]:
        return len(piece), gzip.compress(msgspec.msgpack.encode(piece), compresslevel=1)

    piece: list[msgspec.Raw] = []
    size = 0
    for row in rows:
        piece.append(msgspec.Raw(msgspec.msgpack.encode(row)))
        size += len(piece[-1])
        if size >= PIECE_BYTES:
            yield packed()
            piece, size = [], 0
    if piece:
        yield packed()


def _in_use(blobs: copying.Table) -> Iterator[str]:
    """The file of any other blob may be on its way in or out."""
    used = Q()
    for relation in blobs._meta.related_objects:
        users = relation.field.model._base_manager.filter(**{relation.field.name: OuterRef("pk")})
        used |= Q(Exists(users))
    return blobs._base_manager.filter(used).values_list("pk", flat=True).iterator()


def _add_file(writer: archive.Writer, sha256: str) -> bool:
    name = storage_name(sha256)
    try:
        size = default_storage.size(name)
    except FileNotFoundError:
        return False
    with default_storage.open(name) as file:
        writer.add(member := archive.Member(f"files/{sha256}", size, file))
        return member.sha256() == sha256


def _damaged(sha256: str) -> Refusal:
    text = (
        "The stored file %(name)s is missing or damaged, so no backup was made. "
        "`verify --read-files` says what uses it, and --keep-going backs up the rest."
    )
    return Refusal("file_damaged", text, name=storage_name(sha256))
