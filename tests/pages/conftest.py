import pytest


@pytest.fixture
def browser(client, submitter):
    """Django's test client, signed in as the submitter."""
    client.force_login(submitter)
    return client
