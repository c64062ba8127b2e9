"""A stored site of each format opens in today's code, in place and from a backup."""

import sqlite3
from contextlib import closing

import pytest

from tests.compatibility import sites
from tests.e2e.site import Site

pytestmark = pytest.mark.parametrize("stored", sites.stored(), ids=lambda folder: folder.name)


@pytest.fixture
def old(stored, tmp_path):
    with closing(Site(tmp_path / "old", sites.EMBEDDED | {"BATCHYARD_HOST_LEASE": "2s"})) as site:
        sites.unpack(stored, site.data)
        yield site


def ask(site, query):
    with closing(sqlite3.connect(site.data / "batchyard.sqlite3")) as database:
        return database.execute(query).fetchone()[0]


def test_site_is_migrated_whole_and_finishes_its_work(stored, old):
    known = sites.known(stored)

    old.verify()

    for table, count in known["rows"].items():
        assert ask(old, f"SELECT count(*) FROM {table}") >= count, table
    old.start()
    sites.assert_answers_as_before(old, known)
    old.start_agent()
    under_way = ask(old, "SELECT id FROM scheduler_batch WHERE name = 'under-way'")
    old.cli("wait", under_way, token=known["token"])
    old.verify()
    assert "Traceback" not in old.server.output


def test_backup_leaves_it_as_it_is_and_restore_migrates_it(stored, old, tmp_path):
    migrations = ask(old, "SELECT count(*) FROM django_migrations")

    old.manage("backup", tmp_path / "old.tar")

    assert ask(old, "SELECT count(*) FROM django_migrations") == migrations
    with closing(Site(tmp_path / "new")) as new:
        new.manage("restore", tmp_path / "old.tar")
        new.manage("migrate", "--check")
        new.verify()
        sites.assert_answers_as_before(new.start(), sites.known(stored))
