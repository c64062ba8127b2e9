import hashlib

import pytest
from django.test import Client

from scheduler.formats import xml
from scheduler.site.models import SiteSettings
from scheduler.submitters.models import Submitter
from tests.factories import PASSWORD, make_submitter

EMAIL = "vol@example.org"


def md5(password, email):
    return hashlib.md5((password + email).encode()).hexdigest()


def call(name, email=EMAIL, password=PASSWORD, **query):
    """The account key, or else the error's number."""
    query = {"email_addr": email, "passwd_hash": md5(password, email)} | query
    response = Client().get(f"/{name}_account.php", query)
    assert response.status_code == 200
    assert "no-store" in response["Cache-Control"]
    reply = xml.parse(response.content)
    if reply.tag == "account_out":
        return xml.text_of(reply, "authenticator")
    assert xml.text_of(reply, "error_msg")
    return int(xml.text_of(reply, "error_num"))


def lookup(*arguments, **query):
    return call("lookup", *arguments, **query)


def create(*arguments, **query):
    return call("create", *arguments, **{"user_name": "Vol Unteer"} | query)


def is_key(answer):
    return str(answer).startswith("bye_")


@pytest.fixture
def opened(site):
    SiteSettings.load()
    SiteSettings.objects.update(open_to_volunteers=True, open_signup=False)


@pytest.fixture
def volunteer(site):
    make_submitter("vol", scripts=False, email="Vol@Example.org")
    Submitter.objects.filter(username="vol").update(approved=False)
    return Submitter.objects.get(username="vol")
