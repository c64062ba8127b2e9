"""Tests with the stock BOINC client. `make test` runs them only when named.

Naming them starts the whole run again in a network namespace of its own.
"""

import shutil

import pytest

from tests.stock_client import namespace
from tests.stock_client.harness import Project


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    if namespace.is_entered():
        namespace.bring_up_loopback()
    elif namespace.can_be_made():
        namespace.enter(["-m", "pytest", *config.invocation_params.args])


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A running site for one file's tests, verified after the last."""
    if not (shutil.which("boinc") and shutil.which("boinccmd")):
        pytest.skip("The BOINC client is not installed. Debian has it as boinc-client.")
    if not namespace.is_entered():
        pytest.skip("`unshare` cannot make a network namespace here.")
    with Project(tmp_path_factory.mktemp("project")) as project:
        yield project
        project.verify()
        assert "Traceback" not in project.server.output
