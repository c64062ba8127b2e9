import pytest
from django.contrib.auth.models import Group

from tests.factories import FakeHost, make_submitter
from tests.pages.conftest import browser  # noqa: F401


@pytest.fixture
def teammate(submitter):
    """In the group ``lab``, with the submitter."""
    Group.objects.create(name="lab").user_set.add(submitter, account := make_submitter("teammate"))
    return account


@pytest.fixture
def keeper(site):
    """A host that can show datasets."""
    return FakeHost("keeper", keeps=["dataset"], cache_bytes=10**6)
