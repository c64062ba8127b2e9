"""Tests that start, stop or kill a site of their own. `make test` runs them only when named."""

import pytest

from tests.e2e.site import Site


@pytest.fixture
def new_site(tmp_path):
    """A site that has neither a data folder nor tables yet."""
    site = Site(tmp_path, {"BATCHYARD_HOST_LEASE": "6s"})
    try:
        yield site
        site.verify()
    finally:
        site.close()


@pytest.fixture
def own_site(new_site):
    """A site that has not started, for a test that will stop or harm it."""
    return new_site.migrated()
