"""The lines that ask for a larger quota, and that add a webhook."""

from django.urls import reverse

from portal.snippets import writing
from portal.snippets.writing import Snippets


def for_quota_request(site: str, size: str, why: str) -> Snippets:
    return Snippets(
        cli=writing.cli(site, writing.words("quota", "--request", size, "--why", why)),
        python=writing.python(site, writing.call("client.request_quota", size, why)),
        curl=writing.curl(site, reverse("api:quota-request"), data={"quota": size, "why": why}),
    )


def for_webhook(site: str, url: str, events: list[str]) -> Snippets:
    flags = (writing.option("--event", event) for event in events)
    call = writing.call("webhook = client.add_webhook", url, events=events)
    return Snippets(
        cli=writing.cli(site, "webhook add", writing.words(url), *flags),
        python=writing.python(site, call),
        curl=writing.curl(site, reverse("api:webhooks"), data={"url": url, "events": events}),
    )
