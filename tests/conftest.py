"""The standing cast. Every test that has a database ends with the invariant checker."""

import gc
import os
import shutil
import uuid

import pytest
from django.db import connection
from rest_framework.test import APIClient

from scheduler.dispatch import backlog
from scheduler.site import invariants
from scheduler.submitters import accounts
from tests import blanks, factories

# As in a web process. The collector would else take an eighth of the suite's time.
gc.set_threshold(20_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def django_db_modify_db_settings(django_db_modify_db_settings_parallel_suffix):
    """The tests' database starts as a copy of a migrated one."""
    test = connection.settings_dict["TEST"]
    if connection.vendor == "sqlite":
        shutil.copy(blanks.sqlite_file(), test["NAME"])
    else:
        test["NAME"] = f"test_{uuid.uuid4().hex}"  # Other runs may share the server.
        test["TEMPLATE"] = blanks.postgresql_template(os.environ["DATABASE_URL"])


@pytest.fixture(scope="session")
def django_db_keepdb():
    """Or Django would replace that copy. It goes with the data folder."""
    return connection.vendor == "sqlite"


@pytest.fixture(autouse=True)
def no_kept_backlog(monkeypatch):
    """News is raised on commit, which a test's transaction never reaches."""
    monkeypatch.setattr(backlog, "KEPT_SECONDS", 0)


@pytest.fixture
def site(request, db):
    """The database, checked after the test unless that is marked ``breaks_invariants``."""
    yield
    if not request.node.get_closest_marker("breaks_invariants"):
        assert invariants.violations(read_files=True) == []


@pytest.fixture
def submitter(site):
    return factories.make_submitter("submitter")


@pytest.fixture
def outsider(site):
    return factories.make_submitter("outsider")


@pytest.fixture
def admin(site):
    return factories.make_submitter("admin", admin=True)


@pytest.fixture
def host(site):
    return factories.FakeHost()


@pytest.fixture
def api(submitter):
    """A REST client with the submitter's token."""
    client = APIClient()
    client.credentials(HTTP_AUTHORIZATION=f"Bearer {accounts.issue_token(submitter, 'tests')}")
    return client
