"""From the portal's address, an email address and a password to an account key."""

import pytest
from allauth.mfa.totp.internal.auth import TOTP, generate_totp_secret
from django.contrib.auth.hashers import MD5PasswordHasher
from django.core import serializers

from scheduler.admission import ending
from scheduler.formats import xml
from scheduler.models import Change, EnrolmentToken, SiteSettings, Submitter, Volunteer
from tests.accounts.conftest import is_signed_in, sign_in, sign_up, signed_in
from tests.factories import PASSWORD, make_submitter
from tests.pages.reading import words
from tests.volunteers.conftest import EMAIL, create, is_key, lookup, md5

NEW_EMAIL, NEW_PASSWORD = "new@example.org", "battery staple"


def test_home_page_names_the_scheduler_at_the_start_of_a_line(client, site, settings):
    settings.SITE_URL = "http://batch.example.org"

    lines = client.get("/").text.splitlines()

    [url] = [line[11:-12] for line in lines if line.startswith("<scheduler>")]
    assert f'<link rel="boinc_scheduler" href="{url}">' in lines
    assert "scheduler_reply" in client.post(url, b"", "text/plain").text
    assert url.startswith("http://batch.example.org/")


def test_site_is_closed_until_an_admin_opens_it(client, site):
    def config():
        return xml.parse(client.get("/get_project_config.php").content)

    assert xml.flag_of(config(), "account_creation_disabled")
    assert create() == -208
    assert "Lend your computer" not in words(client.get("/"))

    SiteSettings.objects.update(open_to_volunteers=True)

    assert not xml.flag_of(config(), "account_creation_disabled")
    assert xml.text_of(config(), "master_url") == "http://testserver/"
    assert xml.number_of(config(), "min_passwd_length") == 8
    assert "Lend your computer" in words(client.get("/"))


def test_account_from_the_client_is_a_volunteers_and_signs_in(client, opened):
    key = create(user_name=" Zoë  <b> ")

    token = EnrolmentToken.matching(key).get()
    assert (token.pool, token.owner.may_submit) == ("foreign", False)
    assert (token.owner.username, token.owner.first_name) == ("zoe-b", "Zoë <b>")
    for wrong in ("wrong", md5(PASSWORD, EMAIL), key):
        sign_in(client, EMAIL, wrong)
    assert not is_signed_in(client)
    sign_in(client, EMAIL)
    assert is_signed_in(client)
    assert Submitter.objects.get().has_usable_password()
    assert create() == lookup() == key


def test_account_from_the_web_can_be_looked_up(client, opened):
    sign_up(client, "vol")

    assert is_key(lookup())


def test_neither_digest_nor_key_is_stored_as_it_is(opened):
    key = create()

    rows = [row for model in (Submitter, Volunteer, Change) for row in model.objects.all()]
    stored = serializers.serialize("json", [*rows, *EnrolmentToken.objects.all()])
    assert md5(PASSWORD, EMAIL) not in stored
    assert key not in stored
    assert stored.count(rows[0].boinc_hash) == 1


def test_names_may_repeat_or_have_no_latin_letters(opened):
    make_submitter("Vol-Unteer")
    create("a@example.org")
    create("b@example.org", user_name="志愿者")

    names = Submitter.objects.filter(approved=False).values_list("username", flat=True)
    assert set(names) == {"vol-unteer-2", "volunteer"}


def test_each_fault_has_its_number(opened, volunteer):
    assert lookup("nobody@example.org") == -136
    assert lookup(password="wrong") == -206
    assert create(password="wrong") == -137
    for email in ("", "vol", "a\0@example.org", "a" * 250 + "@example.org"):
        assert lookup(email) == create(email) == -205
    for name in ("", " ", "a\0", "a" * 151):
        assert create(NEW_EMAIL, user_name=name) == -188
    assert create(NEW_EMAIL, passwd_hash="xyz") == create(NEW_EMAIL, "password1") == -1
    assert Submitter.objects.count() == 1


def test_lookup_makes_a_new_key_only_when_the_old_one_cannot_be_given(volunteer, settings):
    first = lookup()
    assert lookup() == first

    settings.SECRET_KEY = "another" * 8
    second = lookup()
    EnrolmentToken.matching(second).get().revoke()
    third = lookup()

    works = [EnrolmentToken.matching(key).exists() for key in (first, second, third)]
    assert works == [True, False, True]


@pytest.mark.parametrize("hash_is_outdated", [False, True])
def test_older_account_works_after_its_next_sign_in(client, volunteer, hash_is_outdated):
    Submitter.objects.update(boinc_hash="", boinc_email="")
    if hash_is_outdated:
        Submitter.objects.update(password=MD5PasswordHasher().encode(PASSWORD, "short"))
    assert lookup() == -206

    sign_in(client, "vol")

    assert is_key(lookup())


def test_new_password_replaces_the_old(volunteer):
    typed = {"old_password": PASSWORD, "new_password1": NEW_PASSWORD, "new_password2": NEW_PASSWORD}
    signed_in(volunteer).post("/password/", typed)

    assert lookup() == -206
    assert is_key(lookup(password=NEW_PASSWORD))


def test_removed_password_opens_nothing(client, volunteer):
    volunteer.set_unusable_password()
    volunteer.save(update_fields=["password"])

    sign_in(client, "vol")

    assert not is_signed_in(client)
    assert lookup() == -206


def test_own_change_of_address_works_at_once(volunteer):
    key = lookup()

    signed_in(volunteer).post("/account/", {"email": NEW_EMAIL, "password": PASSWORD})

    assert (lookup(NEW_EMAIL), lookup()) == (key, -136)


def test_admins_change_of_address_voids_the_digest_until_the_next_sign_in(client, opened):
    key = create()
    Submitter.objects.update(email=NEW_EMAIL)
    assert lookup(NEW_EMAIL, passwd_hash=md5(PASSWORD, EMAIL)) == lookup(NEW_EMAIL) == -206

    sign_in(client, NEW_EMAIL)

    assert lookup(NEW_EMAIL) == key


def test_failures_count_with_those_of_the_sign_in_page(client, opened, volunteer):
    assert all(is_key(lookup()) for _ in range(6))
    for _ in range(2):
        assert (lookup(password="wrong"), create(password="wrong")) == (-206, -137)
    sign_in(client, "vol", "wrong")

    assert lookup() == create() == -1
    assert "Too many failed" in words(sign_in(client, "vol"))


def test_sign_ups_are_limited(opened, settings):
    settings.ACCOUNT_RATE_LIMITS = {"signup": "1/m/ip"}

    assert is_key(create())
    assert create(NEW_EMAIL) == -1


def test_password_alone_gets_no_key_past_a_second_factor(opened, volunteer):
    TOTP.activate(volunteer, generate_totp_secret())

    assert lookup() == create() == -1
    assert not EnrolmentToken.objects.exists()


def test_deactivating_ends_the_key_and_gives_no_other(opened, volunteer, admin):
    lookup()

    ending.deactivate([volunteer], "keep", actor=admin)

    assert lookup() == create() == -1
    assert not EnrolmentToken.objects.filter(revoked_at=None).exists()
