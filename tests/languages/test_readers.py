import email
import email.policy
import socket
from datetime import UTC, datetime

import pytest
from aiosmtpd.controller import Controller
from django.db import connection
from django.template import Context, Template
from django.test.utils import CaptureQueriesContext
from django.utils import timezone, translation

from portal import mail
from portal.translating import languages
from scheduler.submitters import notices
from scheduler.submitters.models import Notice, Submitter
from tests.factories import make_submitter

NOTHING = "There is nothing at this address, or it is not yours."


def spoken(client, browser=""):
    return client.get("/", headers={"Accept-Language": browser})["Content-Language"]


@pytest.mark.parametrize(
    ("browser", "language"),
    [
        ("de-AT,en;q=0.8", "de"),
        ("tlh, fr;q=0.5, es;q=0.4", "fr"),
        ("zh-CN", "zh-hans"),
        ("zh", "zh-hans"),
        ("de;q=0", "en"),
        ("*", "en"),
        ("../..;;", "en"),
    ],
)
def test_a_visitor_gets_the_browsers_language(client, site, browser, language):
    assert spoken(client, browser) == language


def test_the_account_comes_before_the_switcher_and_that_before_the_browser(client, submitter):
    response = client.post("/language/", {"language": "fr", "next": "/usage/?a=1"})
    assert (response.url, spoken(client, "de")) == ("/usage/?a=1", "fr")

    Submitter.objects.update(language="pl")
    client.force_login(submitter)
    assert spoken(client, "de") == "pl"

    client.post("/language/", {"language": "ar"})
    assert Submitter.objects.get().language == spoken(client, "de") == "ar"


def test_the_switcher_takes_no_unknown_language_and_leads_nowhere_else(client, submitter):
    client.force_login(submitter)

    response = client.post("/language/", {"language": "xx", "next": "https://other.example/"})

    assert (response.url, Submitter.objects.get().language) == ("/", "")
    assert not response.cookies


def test_a_shipped_catalogue_needs_no_compiling(client, site):
    assert "Zum Inhalt springen" in client.get("/", headers={"Accept-Language": "de"}).text
    assert translation.get_language() == "en"


@pytest.mark.parametrize(
    ("account", "cookie", "shown"),
    [
        ("Asia/Tokyo", "Europe/Berlin", "JST"),
        ("", "Asia%2FTokyo", "JST"),
        ("Gone/Zone", "Asia/Tokyo", "JST"),
        ("", "../../zone", "UTC"),
        ("", "Europe", "UTC"),
    ],
)
def test_times_are_in_the_readers_zone(client, api, submitter, account, cookie, shown):
    Submitter.objects.update(time_zone=account)
    client.force_login(submitter)
    client.cookies["time_zone"] = cookie

    assert f' {shown}">' in client.get("/tokens/").text


def test_an_api_error_is_in_the_token_owners_language_with_the_same_code(api, translate):
    translate("de", NOTHING, 'Hier ist "nichts".')
    Submitter.objects.update(language="de")

    response = api.get("/api/v1/batches/9/", headers={"Accept-Language": "fr"})

    assert response.json()["code"] == "not_found"
    assert response.json()["detail"] == 'Hier ist "nichts".'
    assert response["Content-Language"] == "de"


@pytest.mark.parametrize("path", ["/healthz", "/dispatch/v1/sync/"])
def test_machines_pay_no_query_for_languages(client, site, settings, path):
    settings.TRANSLATIONS_POLL_SECONDS = 0

    with CaptureQueriesContext(connection) as queries:
        client.get(path)

    assert not [q for q in queries if "portal_" in q["sql"] or "django_session" in q["sql"]]


def test_edits_are_looked_for_once_in_a_while(db, settings, django_assert_num_queries):
    settings.TRANSLATIONS_POLL_SECONDS = 60
    languages.reload()

    with django_assert_num_queries(0):
        languages.keep_fresh()


@pytest.fixture
def inbox(settings):
    """What a mail server on loopback receives."""
    received = []

    class Keep:
        async def handle_DATA(self, server, session, envelope):
            received.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    with socket.create_server(("127.0.0.1", 0)) as free:
        settings.EMAIL_HOST, settings.EMAIL_PORT = free.getsockname()
    settings.SENDS_MAIL = True
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    server = Controller(Keep(), hostname=settings.EMAIL_HOST, port=settings.EMAIL_PORT)
    server.start()
    yield received
    server.stop()


def test_each_mail_is_in_its_recipients_language_and_zone(inbox, translate):
    translate("zh-hans", "“%(name)s” will soon be deleted", "<%(name)s>即将删除")
    late = datetime(2030, 3, 4, 23, tzinfo=UTC).isoformat()
    for name, language, zone in [("east", "zh-hans", "Asia/Shanghai"), ("west", "", "")]:
        user = make_submitter(name, email=f"{name}@example.org")
        Submitter.objects.filter(pk=user.pk).update(language=language, time_zone=zone)
        notices.tell(user.pk, Notice.Code.BATCH_EXPIRING, batch=1, name="fits", expires_at=late)

    mail.send_due(timezone.now())

    east, west = inbox
    assert east["Subject"] == "[Batchyard] <fits>即将删除"
    assert "2030年3月5日" in east.get_content()
    assert "March 4, 2030" in west.get_content()


@pytest.mark.parametrize(
    ("code", "source", "start"),
    [
        ("en", "1500000|size", "1.5\xa0MB"),
        ("de", "1500000|size", "1,5\xa0"),
        ("ar", "1500000|size", "\u20681.5\xa0"),
        ("de", "2.5|duration", "2,50"),
        ("en", "90000|duration", "25 h 0 min"),
        ("en", "18000000|duration", "208 d 8 h"),
        ("de", "12345.6|figure", "12.346"),
        ("zh-hans", "1234567|figure", "1,234,567"),
        ("ar", "1234567|figure", "1,234,567"),
        ("de", "1234567", "1234567"),  # An id in a link or a form.
    ],
)
def test_amounts_read_as_the_language_writes_them(code, source, start):
    with translation.override(code):
        assert (
            Template(f"{{% load wording %}}{{{{ {source} }}}}").render(Context()).startswith(start)
        )
