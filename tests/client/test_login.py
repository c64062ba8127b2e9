import io
import stat

import pytest

from batchyard import BatchyardError, Client
from batchyard.sdk import credentials
from tests.client.loopback import problem


@pytest.fixture
def portal(server, monkeypatch):
    monkeypatch.delenv("BATCHYARD_URL")
    monkeypatch.delenv("BATCHYARD_TOKEN")
    server.on("GET", "me/", {"username": "ada"})
    return server


def test_login_saves_a_piped_token_privately_for_later_commands(cli, portal, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"piped\n")))

    assert "as ada" in cli("login", portal.url + "/api/v1/").out

    Client().me()
    assert portal.requests[-1].headers["Authorization"] == "Bearer piped"
    assert stat.S_IMODE(credentials.saved_path().stat().st_mode) == 0o600


def test_refused_token_is_not_saved(cli, portal):
    portal.on("GET", "me/", problem(401, "authentication_failed"))

    assert cli("login", portal.url, "--token", "wrong").code == 1
    assert not credentials.saved_path().exists()


def test_environment_wins_over_the_saved_login(cli, portal, monkeypatch):
    cli("login", portal.url, "--token", "saved")
    monkeypatch.setenv("BATCHYARD_TOKEN", "other")

    Client().me()

    assert portal.requests[-1].headers["Authorization"] == "Bearer other"


def test_saved_token_is_not_used_for_another_address(cli, portal, monkeypatch):
    cli("login", portal.url, "--token", "saved")
    monkeypatch.setenv("BATCHYARD_URL", portal.url + "/other")

    with pytest.raises(BatchyardError, match="no token for"):
        Client()


def test_netrc_does_not_displace_the_token(portal, write, monkeypatch):
    monkeypatch.setenv("NETRC", str(write("netrc", "default login a password b")))

    Client(portal.url, "mine").me()

    assert portal.requests[-1].headers["Authorization"] == "Bearer mine"
