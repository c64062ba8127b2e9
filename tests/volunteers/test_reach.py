"""Anyone can become a volunteer, and every job can read its host's key. What do those open?"""

import re

import pytest
from django.db import transaction
from django.test import Client
from django.urls import reverse

from scheduler.models import Batch, Upload
from scheduler.submitters import accounts
from scheduler.volunteers import keys
from tests.access_rules import RULES, Rule
from tests.accounts.conftest import is_signed_in, sign_in, signed_in
from tests.test_access import outcome, people, things  # noqa: F401  They are fixtures.

JSON = "application/json"
OPEN_TO_ANY_ACCOUNT = {Rule.PUBLIC, Rule.PUBLIC_REST, Rule.PAGE, Rule.REST}


@pytest.fixture
def tour(things):  # noqa: F811
    """Try every route on the submitter's things, and yield its name, rule and response."""

    def walk(client, **headers):
        for name, (rule, methods, arguments) in RULES.items():
            values = {key: getattr(things, thing) for key, thing in arguments.items()}
            address = "/admin/" if name == "admin:*" else reverse(name, kwargs=values)
            for method in methods.split():
                with transaction.atomic():
                    sent = {"Tus-Resumable": "1.0.0", "Upload-Length": "1"} | headers
                    body = '{"command": ["true"]}'
                    yield name, rule, client.generic(method, address, body, JSON, headers=sent)
                    transaction.set_rollback(True)

    return walk


@pytest.mark.parametrize("way", ["session", "API token"])
def test_volunteer_reaches_nothing_of_a_submitters(tour, volunteer, way):
    Batch.objects.update(name="secret-plan")
    token = {"Authorization": f"Bearer {accounts.issue_token(volunteer, 'tests')}"}
    before = Batch.objects.count(), Upload.objects.count()

    visits = tour(signed_in(volunteer)) if way == "session" else tour(Client(), **token)

    for name, rule, response in visits:
        assert rule in OPEN_TO_ANY_ACCOUNT or outcome(response) != "let in", name
        assert not re.search(rb"secret-plan|lab-1|teammate|outsider", response.getvalue()), name
        assert (Batch.objects.count(), Upload.objects.count()) == before, name
        if name == "api:me":
            assert response.json()["username"] == "vol"


def test_even_an_admins_key_only_enrols_hosts(tour, admin):
    visits = tour(Client(), Authorization=f"Bearer {keys.obtain(admin)}")

    opened = {rule for _name, rule, response in visits if outcome(response) == "let in"}

    assert opened == {Rule.PUBLIC, Rule.ENROLLING}


def test_key_is_no_password_and_no_invitation(client, admin):
    key = keys.obtain(admin)

    sign_in(client, "admin", key)
    sign_in(client, key, key)

    assert not is_signed_in(client)
    assert client.get(f"/join/{key}/").status_code == 410
