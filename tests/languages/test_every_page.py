"""Every page that a reader can reach, in the pseudo-language."""

from functools import partial
from zoneinfo import available_timezones

from django.conf import settings

from scheduler.apps import columns
from scheduler.models import ApiToken, App, EnrolmentToken, Invitation
from tests import crawling, showcase
from tests.access_rules import RULES
from tests.languages import pseudo

IDENTIFIERS = [
    *("stdout.txt", "stderr.txt", "{count}", "{input}", "“quick”", "“hooks”"),
    *("fit.json", "pipeline.toml"),
    *("utf-8", "utf-16le", "windows-1250", "windows-1252", "windows-1256", "macintosh", "gbk"),
    *(zone.replace("_", " ") for zone in available_timezones()),
    *(name for _code, name in settings.LANGUAGES),
    *(f"[{code}]" for code, _name in settings.LANGUAGES),
]
"""Names and examples of code, which no language translates."""

NOT_WALKED = {
    *("batch-file", "batch-outputs", "batch-results", "package-zip", "translation-export"),
    "batch-provenance",
    *("mfa_download_recovery_codes", "healthz", "job-find", "account_login", "account_logout"),
    *("google_login", "google_callback", "openid_connect_login", "openid_connect_callback"),
    *("socialaccount_signup", "mfa_authenticate", "metrics", "readyz"),
    *("boinc-project-config", "boinc-lookup-account", "boinc-create-account", "boinc-download"),
    *("boinc-server-status", "boinc-output", "boinc-output2", "boinc-output3"),
}
"""Downloads, XML, redirects, second names, and allauth's steps that a link does not lead to."""


def _stored_names():
    for model in (ApiToken, EnrolmentToken, Invitation):
        yield from model.objects.values_list("hint", flat=True)
    for app in App.objects.all():
        yield from (param.name for param in app.params)
        for field in ("title", "description"):  # The log of changes quotes each language.
            yield from columns.read(app, field).values()


def test_no_page_has_text_that_a_shipped_language_lacks(site):
    starts, unmarked, routes, seen = showcase.build(), {}, set(), set()
    known = [*showcase.TYPED, *pseudo.app_texts(), *IDENTIFIERS, *_stored_names()]

    with pseudo.language() as lookups:
        for account, addresses in starts.items():
            client = showcase.client_of(account, headers=pseudo.HEADERS)
            fetch = partial(client.get, follow=True)
            for address, response in crawling.crawl(fetch, addresses, seen):
                for text in pseudo.unmarked(response, known):
                    unmarked.setdefault(text, address)
                routes.add(response.resolver_match.view_name)

    assert not unmarked, "\n".join(f"{address}: {text}" for text, address in unmarked.items())
    pages = {
        name for name, (_, methods, _) in RULES.items() if "GET" in methods and ":" not in name
    }
    assert pages - routes == NOT_WALKED, " ".join((pages - routes) ^ NOT_WALKED)
    assert not lookups.to_borrow(), "\n".join(lookups.to_borrow())
