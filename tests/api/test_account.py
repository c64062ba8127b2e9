"""The account's standing, asking for quota, and webhooks."""

import pytest
from django.contrib.auth.models import Group

from scheduler.site.models import SiteSettings
from tests.api.calls import BATCHES, begin_upload, client_of, post_form, refusal, submit

ME, ASK, WEBHOOKS = "/api/v1/me/", "/api/v1/me/quota-request/", "/api/v1/webhooks/"
HOOK = "http://127.0.0.1:9/hook"


@pytest.fixture
def hooks_allowed(site):
    settings = SiteSettings.load()
    settings.webhook_hosts = "127.0.0.1:9"
    settings.save()


def test_a_volunteer_is_refused_before_anything_else_is_judged(api, submitter, host, hooks_allowed):
    submitter.approved = False
    submitter.save()

    for response in (
        submit(api, no_such_key=1),
        api.post(f"{BATCHES}preview/", "{", content_type="application/json"),
        post_form(api, "command=true", ("files", "a", b"a")),
        begin_upload(api, 10),
        api.post(ASK, {"quota": "1PB"}),
        api.post(WEBHOOKS, {"url": HOOK}),
    ):
        assert refusal(response) == (403, "not_approved")
    assert api.get(ME).json()["may_submit"] is False
    assert api.get("/api/v1/hosts/").json()["results"] == []


def test_me_has_the_groups_and_the_end_date(api, submitter):
    submitter.groups.add(Group.objects.create(name="course"))
    submitter.ends_at = "2100-01-01T00:00:00Z"
    submitter.save()

    me = api.get(ME).json()

    assert (me["may_submit"], me["groups"], me["ends_at"]) == (True, ["course"], submitter.ends_at)


def test_quota_is_asked_for_once_and_shown_while_it_is_open(api):
    assert api.get(ME).json()["quota_request"] is None
    for quota in ("plenty", "1kB", "9" * 90, -1):
        assert refusal(api.post(ASK, {"quota": quota}, format="json")) == (400, "invalid")

    asked = api.post(ASK, {"quota": "2TB", "why": "A survey."}).json()

    assert (asked["wanted_bytes"], asked["why"]) == (2 * 10**12, "A survey.")
    assert api.get(ME).json()["quota_request"] == asked
    assert refusal(api.post(ASK, {"quota": 3 * 10**12}, format="json")) == (409, "already_asked")


def test_a_webhook_shows_its_secret_only_when_added(api, hooks_allowed):
    events = ["batch.paused", "batch.finished"]

    added = api.post(WEBHOOKS, {"url": HOOK, "events": events}).json()

    assert added.pop("secret").startswith("whsec_")
    assert added["events"] == events
    assert api.get(WEBHOOKS).json()["results"] == [added]


def test_a_webhook_is_its_owners_alone(api, outsider, hooks_allowed):
    url = f"{WEBHOOKS}{api.post(WEBHOOKS, {'url': HOOK}).json()['id']}/"
    stranger = client_of(outsider)

    for call, route in (
        ("get", ""),
        ("delete", ""),
        ("get", "deliveries/"),
        ("post", "deliveries/"),
    ):
        assert refusal(getattr(stranger, call)(url + route)) == (404, "not_found")
    assert api.delete(url).status_code == 204
    assert api.get(WEBHOOKS).json()["results"] == []
