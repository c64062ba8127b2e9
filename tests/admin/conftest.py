import pytest


@pytest.fixture
def browser(client, admin):
    client.force_login(admin)
    return client
