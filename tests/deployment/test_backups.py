"""Backups of real sites, restored on either database and in either store."""

import gzip
import json
import os
import re
import time
import uuid
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import msgspec
import pytest
import requests
from allauth.mfa.totp.internal import auth as totp
from django.apps import apps
from django.db import connection
from django.db.models import JSONField
from django.utils import timezone

from scheduler.batches import deleting
from scheduler.database import copying
from scheduler.files import storage
from scheduler.models import Batch, Blob
from scheduler.site.backups import archive, making
from tests.compatibility import sites
from tests.e2e.site import Site, wait_for
from tests.factories import make_batch, make_submitter

JSON_COLUMNS = {
    (model._meta.db_table, field.column)
    for model in apps.get_models()
    for field in model._meta.concrete_fields
    if isinstance(field, JSONField)
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A site on SQLite with one of everything, and its backup."""
    site = Site(tmp_path_factory.mktemp("original"), sites.EMBEDDED).migrated()
    sites.fill(site)
    site.backup = site.folder / "site.tar"
    site.manage("backup", site.backup)
    return site


def rows_in(backup):
    """By table. PostgreSQL lays JSON out in its own way."""
    columns, tables = archive.check(backup).columns, defaultdict(Counter)
    for member in archive.members(backup):
        if member.name.startswith("tables/"):
            table = member.name.split("/")[1]
            for row in msgspec.msgpack.decode(gzip.decompress(member.read())):
                values = [
                    json.dumps(json.loads(v), sort_keys=True)
                    if v and (table, column) in JSON_COLUMNS
                    else v
                    for column, v in zip(columns[table], row, strict=True)
                ]
                tables[table][tuple(values)] += 1
    return tables


def signs_in(url, name, password, secret):
    with requests.Session() as browser:

        def post(address, **fields):
            token = re.search(r'csrfmiddlewaretoken" value="(\w+)', browser.get(address).text)[1]
            return browser.post(address, fields | {"csrfmiddlewaretoken": token})

        asked = post(f"{url}/login/", username=name, password=password).url
        assert asked.endswith("/login/code/")
        post(asked, code=totp.format_hotp_value(totp.hotp_value(secret, int(time.time()) // 30)))
        return browser.get(f"{url}/admin/", allow_redirects=False).status_code == 200


def test_site_moves_to_postgresql_and_s3_and_back(original, s3, tmp_path):
    assert os.environ.get("DATABASE_URL"), "Run this under .ci/with-services."
    there, back = tmp_path / "there.tar", tmp_path / "back.tar"
    with closing(Site(tmp_path / "large", s3.new_bucket())) as large:
        large.manage("restore", original.backup)
        large.manage("backup", there)
        large.start()
        known = sites.known(original.data)
        sites.assert_answers_as_before(large, known)
        assert signs_in(large.url, "admin", known["password"], "A" * 32)
        large.verify()
    small = Site(tmp_path / "small", sites.EMBEDDED)
    small.manage("restore", there)
    small.manage("backup", back)
    small.verify()

    before, after = rows_in(original.backup), rows_in(back)
    changed = {table for table in before | after if before[table] != after[table]}
    # The unfinished upload and its reservation are gone, and the rest is about the backups.
    assert changed <= {f"scheduler_{t}" for t in ("upload", "ledger", "lease", "milestone")}
    assert (before["scheduler_upload"] - after["scheduler_upload"]).total() == 1
    assert archive.check(back).last_ids == archive.check(original.backup).last_ids
    keys = {(site.data / "secret-key").read_text() for site in (original, large, small)}
    assert len(keys) == 1


@pytest.mark.parametrize("env", [sites.EMBEDDED, {}], ids=["sqlite", "postgresql"])
def test_restore_that_fails_halfway_changes_nothing(original, tmp_path, env):
    unsound = tmp_path / "unsound.tar"
    with archive.writing(unsound) as writer:
        for member in archive.members(original.backup):
            if "scheduler_host/" not in member.name:
                writer.add(member)
    with closing(Site(tmp_path, env)) as site:
        site.migrated().add_user("resident")
        key = (site.data / "secret-key").read_text()

        occupied = site.manage("restore", original.backup, check=False)
        broken = site.manage("restore", "--replace", unsound, check=False)

        assert occupied.returncode == broken.returncode == 1
        assert "add --replace" in occupied.stderr
        assert "nothing was changed" in broken.stderr
        site.manage("backup", tmp_path / "after.tar")
        [resident] = rows_in(tmp_path / "after.tar")["scheduler_submitter"]
        assert "resident" in resident
        assert (site.data / "secret-key").read_text() == key


def test_damaged_file_fails_a_backup_unless_told_to_keep_going(tmp_path):
    site = Site(tmp_path, sites.EMBEDDED)
    sites.unpack(sites.stored()[0], site.data)
    [stored] = site.data.glob("files/*/*")
    stored.write_bytes(b"rot")

    refused = site.manage("backup", "site.tar", check=False)
    assert stored.name in refused.stderr
    assert not list(tmp_path.glob("*site.tar*"))

    assert stored.name in site.manage("backup", "--keep-going", "site.tar").stderr
    assert rows_in(tmp_path / "site.tar")["scheduler_job"]


class Host:
    """The hosts' protocol, a request at a time."""

    def __init__(self, site):
        self._url, self._secret = site.url, site.manage("addhost").stdout.split()[-1]
        machine = {"name": "lab-1", "platform": "x86_64-pc-linux-gnu", "allow_scripts": True}
        machine |= {"cpus": 8, "memory_bytes": 10**10}
        self._secret = self._post("enrol", machine=machine)["credential"]

    def _post(self, route, **fields):
        headers = {"Authorization": f"Bearer {self._secret}"}
        address = f"{self._url}/dispatch/v1/{route}/"
        answer = requests.post(address, json={"version": 1} | fields, headers=headers)
        assert answer.ok, answer.text
        return answer.json()

    def sync(self, done=(), take=0, held=()):
        reports = [{"attempt": key, "outcome": "exited", "exit_code": 0} for key in done]
        fields = {"reports": reports, "ahead": take, "held": [{"attempt": key} for key in held]}
        return self._post("sync", request_id=uuid.uuid4().hex, **fields)

    def take(self, done=()):
        return [work["attempt"] for work in self.sync(done, take=1)["work"]]


def test_running_site_is_backed_up_and_a_later_result_lands_nowhere(tmp_path):
    with Site(tmp_path) as site, ThreadPoolExecutor() as pool:
        token, host = site.add_user("submitter", "--scripts"), Host(site)
        sdk = site.client(token)
        busy = sdk.submit(command=["true"], array="1-1000000")
        held, backup = [], pool.submit(site.manage, "backup", "busy.tar")
        while not backup.done():
            held = host.take(done=held)
        backup.result()
        busy.cancel()
        host.sync(done=held)
        site.manage("backup", "idle.tar")
        sdk.submit(command=["echo", "before the restore"])
        [stale] = wait_for(host.take)
        running = site.manage("restore", "--replace", "idle.tar", check=False)
        assert "is running, so nothing was changed" in running.stderr

        site.stop()
        site.manage("restore", "--replace", "idle.tar")
        site.start()
        other = sdk.submit(command=["echo", "after the restore"])
        [fresh] = wait_for(host.take)

        assert stale.partition("-")[0] == fresh.partition("-")[0], "The row's id is used again."
        assert host.sync(done=[stale], held=[fresh])["refused"] == [stale]
        assert other.refresh().counts["running"] == 1
        assert host.sync(done=[fresh])["accepted"] == [fresh]
        site.verify()
    with closing(Site(tmp_path / "copy")) as copy:
        copy.manage("restore", tmp_path / "busy.tar")
        copy.verify()


def test_batch_deleted_during_a_backup_is_in_it_whole(transactional_db, tmp_path, monkeypatch):
    batch = make_batch(make_submitter("submitter"), files=[("big", data := bytes(20_000))])
    read = copying.read

    def delete():
        deleting.delete(batch)
        deleting.purge(batch)
        storage.collect_garbage(timezone.now())
        connection.close()

    def read_after_deleting(table):
        if table._meta.model_name == "batch":
            pool.submit(delete).result(timeout=60)  # It would wait if a backup held up writers.
        return read(table)

    monkeypatch.setattr(copying, "read", read_after_deleting)
    monkeypatch.setattr(storage, "GRACE", timedelta(0))
    with ThreadPoolExecutor() as pool:
        making.back_up(backup := tmp_path / "site.tar", timezone.now())

    assert not Batch.objects.exists()
    rows = rows_in(backup)
    assert [len(rows[f"scheduler_{table}"]) for table in ("batch", "plan", "inputfile")] == [1] * 3
    assert [m.read() for m in archive.members(backup) if m.name.startswith("files/")] == [data]
    storage.collect_garbage(timezone.now())
    assert not Blob.objects.exists()
