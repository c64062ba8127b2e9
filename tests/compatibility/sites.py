"""A small site of each format, as SQL and files. A format is numbered by its last migration."""

import hashlib
import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import requests
from django.db.migrations.loader import MigrationLoader

from tests.compatibility import RELEASED
from tests.e2e.site import Site

FOLDER = RELEASED / "sites"
EMBEDDED = {"DATABASE_URL": "", "REDIS_URL": ""}


def stored():
    return sorted(FOLDER.iterdir(), key=lambda folder: int(folder.name))


def known(folder):
    """The site's secrets, and what it answered when it was stored."""
    return json.loads((folder / "known.json").read_text())


def unpack(folder, data):
    """Make ``data`` the data folder of a stored site, not yet migrated."""
    shutil.copytree(folder / "files", data / "files")
    if secret_key := known(folder).get("secret_key"):
        (data / "secret-key").write_text(secret_key)
    with closing(sqlite3.connect(data / "batchyard.sqlite3")) as database:
        database.executescript((folder / "database.sql").read_text(encoding="utf-8"))


def pack(data, folder):
    shutil.copytree(data / "files", folder / "files")
    shutil.copy(data / "known.json", folder)
    with closing(sqlite3.connect(data / "batchyard.sqlite3")) as database:
        statements = "".join(f"{statement}\n" for statement in database.iterdump())
    (folder / "database.sql").write_text(statements, encoding="utf-8")


def fill(site):
    site.run([sys.executable, "-P", Path(__file__).with_name("filling.py")])


def assert_answers_as_before(site, known):
    """Its credentials work, its sealed keys open, and its packages have the same bytes."""

    def get(address, secret):
        answer = requests.get(site.url + address, headers={"Authorization": f"Bearer {secret}"})
        assert answer.ok, answer.text
        return answer.content

    for address, sha256 in known["downloads"].items():
        assert hashlib.sha256(get(address, known["token"])).hexdigest() == sha256, address
    get("/dispatch/v1/wait/?news=-1&timeout=0", known["host_credential"])
    if "submit_key" in known:
        assert known["submit_key"] in site.manage("submitkey", "submitter").stdout


def record():
    [(_, migration)] = MigrationLoader(None).graph.leaf_nodes("scheduler")
    folder = FOLDER / str(int(migration.partition("_")[0]))
    if folder.exists():
        return f"A site of format {folder.name} is stored already."
    with tempfile.TemporaryDirectory() as scratch:
        site = Site(scratch, EMBEDDED)
        fill(site)
        pack(site.data, folder)
    return f"Stored a site of format {folder.name}."
