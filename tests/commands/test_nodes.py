from argparse import ArgumentTypeError

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone

from portal.serving import roles, workers
from portal.settings import storage
from scheduler.errors import Conflict
from scheduler.nodes import joining, traits
from scheduler.nodes.models import Node

NOW = timezone.now()


@pytest.fixture
def first(db):
    joining.join("first", traits.of_this_node("folder"), NOW)


def test_a_server_with_another_key_is_refused_until_the_first_has_gone(first, settings):
    settings.SECRET_KEY = "another"
    mine = traits.of_this_node("folder")

    with pytest.raises(Conflict, match="first has another secret key"):
        joining.join("second", mine, NOW)
    assert Node.objects.count() == 1
    assert joining.join("second", mine, NOW + 2 * joining.PATIENCE) == []


def test_a_server_that_was_killed_can_come_back_with_another_key(first, settings):
    settings.SECRET_KEY = "another"

    assert joining.join("first", traits.of_this_node("folder"), NOW) == []


def test_servers_without_s3_must_share_their_data_folder(first):
    with pytest.raises(Conflict, match="keeps its files elsewhere"):
        joining.join("second", traits.of_this_node("another folder"), NOW)


def test_another_lease_is_only_warned_of(first, settings):
    settings.HOST_LEASE_SECONDS = 5

    [warning] = joining.join("second", traits.of_this_node("folder"), NOW)

    assert "BATCHYARD_HOST_LEASE is “5s” here, but “60s” for first" in warning


@pytest.mark.parametrize(
    ("text", "names"),
    [("web", []), ("beat", ["celery-beat"]), ("worker, web", ["celery-quick", "celery-hooks"])],
)
def test_roles_choose_the_background_processes(text, names):
    assert [service.name for service in workers.services(roles.parse(text))] == names


@pytest.mark.parametrize("text", ["", "web,", "workers"])
def test_an_unknown_role_is_refused(text):
    with pytest.raises(ArgumentTypeError, match="web,worker,beat"):
        roles.parse(text)


@pytest.mark.parametrize("url", ["bucket", "https://localhost/bucket", "s3://key:secret@bucket"])
def test_a_wrong_bucket_address_is_explained_and_not_repeated(url):
    with pytest.raises(ImproperlyConfigured, match="must look like s3://BUCKET") as raised:
        storage._in_bucket(url)

    assert url not in str(raised.value)
