"""Migrated, empty databases to copy. Migrating takes many seconds, so it is done once.

The processes of a run share the folder in ``TEST_BLANKS``. Set it to share it between runs too.
"""

import atexit
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import psycopg


def sqlite_file():
    return _blank("") / "data" / "batchyard.sqlite3"


def postgresql_template(url):
    """The name of a database on that server."""
    return urlsplit((_blank(url) / "url").read_text()).path[1:]


def administer(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(statement)


def _blank(url):
    folder = _FOLDER / hashlib.sha256(url.encode()).hexdigest()
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "url").exists():
            (folder / "server").write_text(url)
            (folder / "url").write_text(_migrate(url, folder / "data"))
    return folder


def _migrate(url, data):
    if url:
        administer(url, f"CREATE DATABASE {(name := f'batchyard_blank_{uuid.uuid4().hex}')}")
        url = urlsplit(url)._replace(path=f"/{name}").geturl()
    env = {k: v for k, v in os.environ.items() if not k.startswith(("BATCHYARD_", "REDIS_"))}
    env |= {"DJANGO_SETTINGS_MODULE": "portal.settings", "DATABASE_URL": url}
    command = [sys.executable, "-m", "portal.manage", "migrate", "--verbosity", "0"]
    subprocess.run(command, env=env | {"BATCHYARD_DATA": str(data)}, check=True)
    return url


def _remove_all():
    for made in _FOLDER.glob("*/url"):
        if url := made.with_name("server").read_text():
            with suppress(psycopg.OperationalError):  # A fault run's own server has gone by now.
                administer(url, f"DROP DATABASE {postgresql_template(url)}")
    shutil.rmtree(_FOLDER)


if "TEST_BLANKS" not in os.environ:
    os.environ["TEST_BLANKS"] = tempfile.mkdtemp(prefix="batchyard-blanks-")
    atexit.register(_remove_all)
_FOLDER = Path(os.environ["TEST_BLANKS"])
