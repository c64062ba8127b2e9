"""The whole flow, against an OpenID Connect provider on loopback."""

import html
import re

import oidc_provider_mock
import pytest
import requests
from allauth.socialaccount import providers
from allauth.socialaccount.providers.google.provider import GoogleProvider
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from django.test import Client

from portal.settings import accounts as configuration
from scheduler.site.models import SiteSettings
from scheduler.submitters.models import Submitter
from tests.accounts.conftest import is_signed_in, signed_in
from tests.pages.reading import words

CAMPUS = "/login/oidc/campus/"


@pytest.fixture(scope="module")
def issuer():
    with pytest.MonkeyPatch.context() as patch, oidc_provider_mock.run_server_in_thread() as server:
        patch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
        yield f"http://localhost:{server.server_port}"


@pytest.fixture(autouse=True)
def configured(site, issuer, settings, monkeypatch):
    for name, value in {
        "OIDC_CAMPUS_URL": issuer,
        "OIDC_CAMPUS_CLIENT_ID": "batchyard",
        "OIDC_CAMPUS_SECRET": "secret",
        "GOOGLE_CLIENT_ID": "batchyard",
        "GOOGLE_SECRET": "secret",
    }.items():
        monkeypatch.setenv(f"BATCHYARD_{name}", value)
    settings.SOCIALACCOUNT_PROVIDERS = configuration._providers()
    providers.registry.load()
    for provider in (GoogleProvider, OpenIDConnectProvider):  # As their apps would be, at start.
        monkeypatch.setitem(providers.registry.provider_map, provider.id, provider)


def leave(client, path):
    """The address that the page refreshes to. A redirect would break the CSP's form-action."""
    return html.unescape(re.search(r'content="0; url=(.*?)"', client.post(path).text)[1])


def return_from_provider(client, email, query=""):
    answer = requests.post(leave(client, CAMPUS + query), {"sub": email}, allow_redirects=False)
    return client.get(answer.headers["Location"], follow=True)


def choose(client, username="student", email="student@example.org"):
    return client.post("/signup/provider/", {"username": username, "email": email}, follow=True)


def test_provider_makes_a_volunteer_who_can_come_back(client):
    assert "Continue with Campus" in words(client.get("/login/"))
    form = return_from_provider(client, "student@example.org").context["form"]
    choose(client, form["username"].value(), form["email"].value())

    return_from_provider(later := Client(), "student@example.org")

    student = Submitter.objects.get()
    assert (student.username, student.may_submit) == ("student", False)
    assert is_signed_in(later)
    assert later.get("/account/two-factor/on/").status_code == 200
    later.post("/password/", dict.fromkeys(["new_password1", "new_password2"], "battery staple"))
    assert Submitter.objects.get().check_password("battery staple")


def test_providers_address_opens_no_existing_account(client, volunteer):
    return_from_provider(client, volunteer.email)

    response = choose(client, email=volunteer.email)

    assert "sign in to that account first" in words(response)
    assert not is_signed_in(client)
    assert Submitter.objects.count() == 1


def test_connected_provider_opens_the_account(client, submitter):
    own = signed_in(submitter)
    asked = return_from_provider(own, "someone@example.org", "?process=connect")
    connected = own.post(asked.request["PATH_INFO"], {"password": "correct horse"}, follow=True)

    return_from_provider(client, "someone@example.org")

    assert "has been connected" in words(connected)
    assert client.get("/account/").context["user"] == submitter


def test_closed_site_takes_a_provider_account_only_by_invitation(client, invite):
    SiteSettings.objects.update(open_signup=False)
    refused = return_from_provider(client, "student@example.org")

    client.get(invite())
    return_from_provider(client, "student@example.org", "?next=/join/")
    choose(client)

    assert "needs an invitation" in words(refused)
    assert Submitter.objects.get(groups__name="class").may_submit


def test_google_is_asked_with_the_sites_callback(client):
    address = leave(client, "/login/google/")

    assert address.startswith("https://accounts.google.com/")
    assert "%2Flogin%2Fgoogle%2Fcallback%2F" in address


def test_provider_that_does_not_answer_gets_a_page(client, issuer, settings):
    [campus] = settings.SOCIALACCOUNT_PROVIDERS["openid_connect"]["APPS"]
    campus["settings"]["server_url"] = f"{issuer}/missing"

    assert "Login Failure" in words(client.post(CAMPUS))


def test_provider_that_the_site_lacks_is_not_found(client, settings):
    assert client.post("/login/oidc/other/").status_code == 404
    settings.SOCIALACCOUNT_PROVIDERS = {}
    assert client.post("/login/google/").status_code == 404
