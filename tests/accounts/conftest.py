from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from scheduler.admission import invitations
from scheduler.admission.invitations import Terms
from scheduler.submitters.models import Submitter
from tests.factories import PASSWORD, make_submitter


def in_days(days):
    return timezone.now() + timedelta(days=days)


def signed_in(account):
    client = Client()
    client.force_login(account)
    return client


def is_signed_in(client):
    return client.get("/account/").status_code == 200


def sign_in(client, name, password=PASSWORD, **headers):
    return client.post("/login/", {"username": name, "password": password}, headers=headers)


def sign_up(client, name, **fields):
    typed = {"username": name, "email": f"{name}@example.org", "password1": PASSWORD}
    return client.post("/signup/", typed | fields)


def act(console, action, *accounts, **fields):
    """Run an action of the admin's list of submitters."""
    data = {"action": action, "_selected_action": [account.pk for account in accounts]}
    return console.post("/admin/scheduler/submitter/", data | fields, follow=True)


@pytest.fixture
def console(admin):
    return signed_in(admin)


@pytest.fixture
def volunteer(site):
    make_submitter("volunteer", scripts=False, email="volunteer@example.org")
    Submitter.objects.filter(username="volunteer").update(approved=False)
    return Submitter.objects.get(username="volunteer")


@pytest.fixture
def invite(admin):
    """Make an invitation to the group “class”, and return its path."""

    def issue(max_uses=None, **terms):
        terms = Terms(**{"group": "class"} | terms)
        return f"/join/{invitations.issue(terms, in_days(7), actor=admin, max_uses=max_uses)[1]}/"

    return issue


@pytest.fixture
def with_mail(settings):
    settings.SENDS_MAIL, settings.SITE_URL = True, "https://batch.example.org"
