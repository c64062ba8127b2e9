import re
import time

import pytest
from allauth.mfa.models import Authenticator
from allauth.mfa.totp.internal import auth as totp
from django.db import connection
from django.test import Client

from scheduler.submitters.models import Submitter
from tests.accounts.conftest import act, is_signed_in, sign_in, sign_up, signed_in
from tests.factories import PASSWORD, make_submitter
from tests.pages.reading import words


@pytest.fixture
def member(site):
    return make_submitter("member", email="Member@example.org")


@pytest.mark.parametrize("name", ["member", "Member", "member@example.org"])
def test_name_or_address_signs_in(client, member, name):
    sign_in(client, name)

    assert is_signed_in(client)


def test_failures_count_together_whatever_the_name_or_host(client, member):
    for number, name in enumerate(["member", "MEMBER", "member@example.org", "member", "member"]):
        sign_in(client, name, "wrong", host=f"localhost:{8000 + number}")

    assert "Too many failed login attempts" in words(sign_in(client, "member"))
    assert not is_signed_in(client)
    with connection.cursor() as cursor:  # Where every process sees them.
        cursor.execute("SELECT COUNT(*) FROM batchyard_cache WHERE cache_key LIKE '%login_failed%'")
        assert cursor.fetchone()[0] > 0


def test_behind_a_proxy_each_visitor_has_a_limit_of_their_own(client, member, settings):
    settings.ALLAUTH_TRUSTED_PROXY_COUNT = 1
    settings.ACCOUNT_RATE_LIMITS = {"login_failed": "1/m/ip"}
    sign_in(client, "nobody", "wrong", x_forwarded_for="192.0.2.1")

    refused = sign_in(client, "member", x_forwarded_for="192.0.2.9, 192.0.2.1")
    sign_in(client, "member", x_forwarded_for="192.0.2.2")

    assert "Too many failed" in words(refused)
    assert is_signed_in(client)


@pytest.mark.parametrize(("mails", "url"), [(False, "https://batch.example.org"), (True, "")])
def test_without_mail_or_an_address_a_reset_is_for_an_admin(
    client, member, settings, mailoutbox, mails, url
):
    settings.SENDS_MAIL, settings.SITE_URL = mails, url

    response = client.post("/password/reset/", {"email": member.email})

    assert "Ask an admin" in words(response)
    assert mailoutbox == []


def test_mailed_link_is_the_sites_own_and_works_once(client, member, with_mail, mailoutbox):
    client.post("/password/reset/", {"email": "member@example.org"}, headers={"host": "other.test"})
    [mail] = mailoutbox
    path = re.search(r"https://batch\.example\.org(/password/\S+)", mail.body)[1]

    client.post(client.get(path).url, dict.fromkeys(["password1", "password2"], "battery staple"))
    sign_in(client, "member", "battery staple")

    assert "other.test" not in mail.subject + mail.body
    assert is_signed_in(client)
    assert "Bad Token" in words(Client().get(path))


def test_mail_server_that_is_down_is_said_to_be(client, member, with_mail, monkeypatch):
    def refuse(*args):
        raise ConnectionRefusedError

    monkeypatch.setattr("django.core.mail.backends.locmem.EmailBackend.send_messages", refuse)

    response = client.post("/password/reset/", {"email": member.email}, follow=True)

    assert "The mail could not be sent" in words(response)


def test_address_that_was_given_up_resets_nothing_and_is_free(client, site, with_mail, mailoutbox):
    sign_up(client, "first")
    client.post("/account/", {"email": "new@example.org", "password": PASSWORD})

    Client().post("/password/reset/", {"email": "first@example.org"})
    sign_up(Client(), "second", email="first@example.org")

    assert mailoutbox == []
    assert Submitter.objects.get(email="first@example.org").username == "second"


def test_profile_is_saved(member):
    typed = {"first_name": "Given", "email": member.email, "time_zone": "Europe/Warsaw"}

    signed_in(member).post("/account/", typed | {"language": "en", "approved": "", "share": "9"})

    member.refresh_from_db()
    assert (member.first_name, member.language, member.time_zone) == (
        "Given",
        "en",
        "Europe/Warsaw",
    )
    assert (member.approved, member.share) == (True, 1)


@pytest.mark.parametrize(
    ("typed", "fault"),
    [
        ({"email": "new@example.org"}, "current password"),
        ({"email": "new@example.org", "password": "wrong"}, "current password"),
        ({"email": "Volunteer@example.org", "password": PASSWORD}, "already registered"),
        ({"email": "Member@example.org", "time_zone": "Mars/Olympus"}, "valid choice"),
    ],
)
def test_bad_profile_is_refused(member, volunteer, typed, fault):
    response = signed_in(member).post("/account/", typed)

    member.refresh_from_db()
    assert fault in words(response)
    assert (member.email, member.time_zone) == ("Member@example.org", "")


def code_of(secret):
    return totp.format_hotp_value(totp.hotp_value(secret, int(time.time()) // 30))


@pytest.fixture
def recovery_codes(admin):
    """Turn on two-factor for the admin, as its pages do."""
    client = signed_in(admin)
    client.post(client.get("/account/two-factor/on/").url, {"password": PASSWORD})
    secret = client.get("/account/two-factor/on/").context["form"].secret
    page = client.post("/account/two-factor/on/", {"code": code_of(secret)}, follow=True)
    return page.context["unused_codes"]


def test_password_alone_is_not_enough_with_two_factor(client, recovery_codes):
    asked = sign_in(client, "admin").url
    client.post(asked, {"code": "000000"})
    assert not is_signed_in(client)

    client.post(asked, {"code": recovery_codes[0]})

    assert is_signed_in(client)


def test_admins_own_login_is_no_way_round_two_factor(client, recovery_codes):
    other_admin = signed_in(make_submitter("other", admin=True))

    for browser in (client, other_admin):
        browser.post("/admin/login/", {"username": "admin", "password": PASSWORD})

    assert not is_signed_in(client)
    assert other_admin.get("/account/").context["user"].username == "other"


def test_admin_turns_off_two_factor_for_someone_who_lost_it(client, admin, recovery_codes):
    act(signed_in(make_submitter("other", admin=True)), "turn_off_two_factor", admin, asked="1")

    sign_in(client, "admin")

    assert is_signed_in(client)
    assert not Authenticator.objects.exists()
