"""Who may use each route. A route with no rule fails here, and every rule is tried for real."""

import re
from datetime import timedelta
from http.cookies import SimpleCookie
from types import SimpleNamespace

import pytest
from django.contrib.auth.models import Group
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, reverse
from django.utils import timezone

from batchyard import wire
from portal.translating import roles, sources
from scheduler.admission import invitations
from scheduler.batches import sharing
from scheduler.broadcasts import sending
from scheduler.dispatch.models import Attempt
from scheduler.files import uploads
from scheduler.hosts import enrolling
from scheduler.hosts.models import Host
from scheduler.packages import building, results
from scheduler.site.models import SiteSettings
from scheduler.submitters import accounts
from scheduler.webhooks import endpoints
from tests.access_rules import EVERYONE, RULES, Rule
from tests.datasets.making import make_dataset
from tests.environments import steps as environments
from tests.factories import FakeHost, make_batch, make_submitter, settle
from tests.pipelines.rigs import make_pipeline


def routes(resolver=None, namespace="", above=""):
    """The full name and the pattern of each route."""
    for entry in (resolver or get_resolver()).url_patterns:
        pattern = above + str(entry.pattern).removeprefix("^")
        if isinstance(entry, URLResolver):
            inner = f"{namespace}{entry.namespace}:" if entry.namespace else namespace
            yield from routes(entry, inner, pattern)
        else:
            yield f"{namespace}{entry.name}", pattern


def row_of(name):
    return "admin:*" if name.startswith("admin:") and name not in RULES else name


@pytest.fixture
def people(submitter, outsider, admin):
    roles.appoint(outsider, actor=admin)
    others = {name: make_submitter(name) for name in ("teammate", "reader")}
    return {"owner": submitter, "outsider": outsider, "admin": admin} | others


@pytest.fixture
def things(submitter, people, host):
    """One of everything, all the submitter's."""
    batch = make_batch(submitter, array="1-9", trial=2, files=[("in", b"in")], outputs=["out"])
    done, running = host.take(2)
    host.finish(done, {"out": b"out"})
    environments.add_to(batch)
    building.request(batch)
    settle(batch)
    Host.objects.update(owner=submitter, keeps=[wire.INPUT], cache_bytes=10**9)
    enrolling.issue_token("foreign", submitter)
    accounts.issue_token(submitter, "tests")
    pipeline = make_pipeline(submitter)
    for name in ("teammate", "reader"):
        group = Group.objects.create(name=name)
        group.user_set.add(submitter, people[name])
        for each in (batch, pipeline):
            sharing.share(each, group, full=name == "teammate", actor=submitter)
    SiteSettings.objects.update(webhook_hosts="127.0.0.1")
    tomorrow = timezone.now() + timedelta(days=1)
    sha256 = batch.plan.recipe.files[0].sha256
    sent = {"name": "in", "pool": "home", "sha256": sha256}
    return SimpleNamespace(
        broadcast=sending.start(submitter, sent, timezone.now()).pk,
        group=group.pk,
        dataset=make_dataset(submitter, group="reader").pk,
        version=1,
        relay=1,
        webhook=endpoints.add(submitter, "http://127.0.0.1:9/").pk,
        invitation=invitations.issue(invitations.Terms(), tomorrow, actor=people["admin"])[1],
        language="de",
        string=next(iter(sources.messages())),
        translator=people["outsider"].pk,
        attempt_id=Attempt.pk_in(running.attempt),
        app="script",
        batch=batch.pk,
        pipeline=pipeline.pk,
        job_index=0,
        job_name="1",
        file=results.outputs_of(batch).get().pk,
        package=batch.packages.get().number,
        upload=uploads.create(submitter, 10).pk,
        token=submitter.tokens.get().pk,
        enrolment_token=submitter.enrolment_tokens.get().pk,
        host=host.row.pk,
        attempt=running.attempt,
        sha256=sha256,
    )


@pytest.fixture
def visit(things, people, submitter, outsider, admin, host):
    """Make a request as one of `EVERYONE`, and undo whatever it did."""
    secrets = {
        "owner's token": accounts.issue_token(submitter, "visits"),
        "outsider's token": accounts.issue_token(outsider, "visits"),
        "enrolment token": enrolling.issue_token("home", admin),
        "host": host.credential,
        "other host": FakeHost("lab-2").credential,
    }

    client, cookies = Client(), {}
    for who, account in people.items():
        client.cookies.clear()
        client.force_login(account)
        cookies[who] = client.cookies.output(attrs=[""], header="")

    @transaction.atomic
    def request(who, method, address):
        client.cookies, headers = SimpleCookie(cookies.get(who)), {"Tus-Resumable": "1.0.0"}
        if who in secrets:
            headers["Authorization"] = f"Bearer {secrets[who]}"
        query = "?kind=stdout" if "/attempts/" in address else ""
        response = client.generic(
            method, address + query, "{}", "application/json", headers=headers
        )
        transaction.set_rollback(True)
        return response

    return request


def outcome(response):
    """A request that gets in may still be refused for what it says."""
    to_sign_in = re.match(r"(/admin)?/login/\?next=", response.get("Location", ""))
    if to_sign_in or response.status_code in (401, 403):
        return "turned away"
    assert response.status_code != 405
    return "not found" if response.status_code == 404 else "let in"


def test_every_route_has_an_access_rule():
    assert {row_of(name) for name, _pattern in routes()} == RULES.keys()


@pytest.mark.parametrize("rule", Rule, ids=lambda rule: rule.name)
def test_routes_keep_their_rule(rule, things, visit):
    tries = [
        (who, method, reverse(name, kwargs={k: getattr(things, v) for k, v in arguments.items()}))
        for name, (its_rule, methods, arguments) in RULES.items()
        if its_rule is rule and name != "admin:*"
        for method in methods.split()
        for who in sorted(EVERYONE)
    ]

    wrong = [
        f"{who}, {method} {address}: {got}"
        for who, method, address in tries
        if (got := outcome(visit(who, method, address))) != rule.expected(who, method)
    ]

    assert tries
    assert not wrong, "\n".join(wrong)


def test_whole_admin_is_for_admins_alone(visit):
    rule, methods, _arguments = RULES["admin:*"]
    patterns = [pattern for name, pattern in routes() if row_of(name) == "admin:*"]
    addresses = {"/" + re.sub(r"\(\?P<.*?\)|<.*?>", "1", p).removesuffix("$") for p in patterns}
    others = EVERYONE - rule.value[0]

    let_in = [
        (who, method, address)
        for address in addresses - {"/admin/logout/"}  # It only sends others to the index.
        for who in others
        for method in methods.split()
        if outcome(visit(who, method, address)) != "turned away"
    ]

    assert let_in == []
    assert visit("admin", "GET", "/admin/").status_code == 200


@pytest.mark.parametrize("address", ["/batches/{}/files/{}/", "/api/v1/batches/{}/files/{}/"])
def test_own_batch_is_no_way_to_the_file_of_another(address, things, outsider, visit):
    own = make_batch(outsider)

    assert visit("outsider", "GET", address.format(own.pk, things.file)).status_code == 404
