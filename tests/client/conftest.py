import itertools
from types import SimpleNamespace

import pytest

from batchyard import Client
from batchyard.cli import main
from tests.client.loopback import Loopback


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """An empty current folder, for a user who has never logged in."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    for name in ("BATCHYARD_URL", "BATCHYARD_TOKEN", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    for module in ("patience", "batch", "logs"):
        monkeypatch.setattr(f"batchyard.sdk.{module}.pauses", lambda: itertools.repeat(0.001))
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def write(project):
    def write(name, content=b"x"):
        path = project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def server(project, monkeypatch):
    with Loopback() as server:
        monkeypatch.setenv("BATCHYARD_URL", server.url)
        monkeypatch.setenv("BATCHYARD_TOKEN", "secret")
        yield server
        server.shutdown()


@pytest.fixture
def sdk(server):
    with Client() as client:
        yield client


@pytest.fixture
def cli(capsys):
    def run(*args):
        code = main(args)
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run
