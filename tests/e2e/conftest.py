"""One running site with two agents, shared by the tests that do it no harm."""

from functools import partial

import pytest

from portal import examples
from tests.e2e.site import Site


@pytest.fixture(scope="session")
def shared_site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        site.token = site.add_user("submitter", "--scripts")
        site.start_agent()
        site.start_agent()
        for folder in examples.APPS:
            site.manage("addapp", folder)
        yield site
        assert "Traceback" not in site.server.output


@pytest.fixture(scope="module")
def verified_site(shared_site):
    yield shared_site
    shared_site.verify()


@pytest.fixture
def live(verified_site, tmp_path, monkeypatch):
    """The shared site, verified after the file's last test. A test runs in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return verified_site


@pytest.fixture
def cli(live, tmp_path):
    return partial(live.cli, token=live.token, cwd=tmp_path)


@pytest.fixture
def sdk(live):
    with live.client(live.token) as client:
        yield client
