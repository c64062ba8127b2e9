"""The backup file itself. tests/deployment has whole sites."""

import io
from datetime import timedelta

import msgspec
import pytest
from django.apps import apps
from django.core.files.storage import default_storage
from django.core.management import CommandError, call_command
from django.db import models
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from scheduler.errors import Refusal
from scheduler.files import storage
from scheduler.files.models import storage_name
from scheduler.files.staging import Staging
from scheduler.site.backups import archive, restoring
from scheduler.site.models import Lease


def write(path, **fields):
    header = {"format": archive.FORMAT, "version": "9.0", "made_at": timezone.now()}
    header |= {"secret_key": "key", "migrations": [], "columns": {}, "last_ids": {}}
    with archive.writing(path) as writer:
        writer.add_bytes(archive.HEADER, msgspec.json.encode(header | fields))
        writer.add_bytes("files/one", b"payload" * 200)
    return path


def refusal_of(action, *args):
    with pytest.raises(Refusal) as raised:
        action(*args)
    return raised.value


def test_backup_is_private_and_whole(tmp_path):
    path = write(tmp_path / "site.tar")

    assert archive.check(path).version == "9.0"
    assert path.stat().st_mode & 0o777 == 0o600


def test_backup_that_fails_leaves_the_last_one(tmp_path):
    before = write(path := tmp_path / "site.tar").read_bytes()

    with pytest.raises(OSError, match="end of data"), archive.writing(path) as writer:
        writer.add(archive.Member("files/short", 10, io.BytesIO(b"short")))

    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == before


def test_another_file_is_neither_replaced_nor_restored(tmp_path):
    (path := tmp_path / "thesis.txt").write_text("Years of work")

    assert refusal_of(write, path).code == refusal_of(archive.check, path).code == "not_a_backup"
    assert path.read_text() == "Years of work"


def test_backup_cut_anywhere_is_refused(tmp_path):
    whole = write(path := tmp_path / "site.tar").read_bytes().rstrip(b"\0")

    for length in [*range(32, len(whole), 96), len(whole) - 1]:
        path.write_bytes(whole[:length])
        assert refusal_of(archive.check, path).code == "backup_damaged"


@pytest.mark.parametrize("text", [b"payload", b"files/one", b"key", b"format", b"sha256"])
def test_changed_byte_is_refused(tmp_path, text):
    whole = write(path := tmp_path / "site.tar").read_bytes()
    path.write_bytes(whole.replace(text, b"\xff" + text[1:], 1))

    assert f"{path} is damaged" in str(refusal_of(archive.check, path))


@pytest.mark.parametrize(
    "newer", [{"format": archive.FORMAT + 1}, {"migrations": [["scheduler", "9999_later"]]}]
)
def test_backup_of_a_later_version_says_to_upgrade(tmp_path, newer, monkeypatch, site):
    monkeypatch.setattr("scheduler.site.schema.tables", lambda migrations: {})  # It is slow.

    refusal = refusal_of(restoring.restore, write(tmp_path / "site.tar", **newer))

    assert "too new: Batchyard 9.0" in str(refusal)


def test_database_of_a_later_version_says_to_upgrade(site):
    MigrationRecorder.Migration.objects.create(app="scheduler", name="9999_later")

    with pytest.raises(CommandError, match=r"scheduler\.9999_later\. Upgrade Batchyard"):
        call_command("verify")


def test_no_file_is_collected_until_a_backup_ends_or_dies(site):
    with Staging() as staging:
        name = storage_name(staging.add([b"x" * 20_000]).store()["sha256"])
    later = timezone.now() + 2 * storage.GRACE
    Lease.objects.create(key="backup:1", expires_at=later + timedelta(seconds=30))

    storage.collect_garbage(later)
    assert default_storage.exists(name)

    storage.collect_garbage(later + timedelta(seconds=31))
    assert not default_storage.exists(name)


def test_every_column_is_of_a_kind_that_a_backup_carries():
    """A duration or a decimal would come back as text. Teach `copying` first, and then this."""
    plain = models.BooleanField | models.IntegerField | models.FloatField | models.BinaryField
    texts = models.CharField | models.TextField | models.JSONField | models.UUIDField
    carried = plain | texts | models.DateTimeField | models.ForeignKey
    fields = [field for model in apps.get_models() for field in model._meta.concrete_fields]

    assert [str(field) for field in fields if not isinstance(field, carried)] == []
