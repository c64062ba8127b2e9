"""Who may use each route. A route with no rule fails here, and every rule is tried for real."""

import re
from enum import Enum
from types import SimpleNamespace

import pytest
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, reverse

from scheduler.files import uploads
from scheduler.hosts import enrolling
from scheduler.hosts.models import Host
from scheduler.packages import building, results
from scheduler.submitters import accounts
from tests.factories import FakeHost, make_batch, settle

SESSIONS = {"owner", "outsider", "admin"}
API_TOKENS = {"owner's token", "outsider's token"}
HOSTS = {"host", "other host"}
EVERYONE = {"anonymous", "enrolment token"} | SESSIONS | API_TOKENS | HOSTS


class Rule(Enum):
    """Who gets in, and who is told that there is no such thing. The rest are turned away."""

    PUBLIC = (EVERYONE, set())
    PUBLIC_REST = ({"anonymous"} | SESSIONS | API_TOKENS, set())
    NOTHING_THERE = (set(), EVERYONE)
    PAGE = (SESSIONS, set())
    OWN_PAGE = ({"owner"}, {"outsider", "admin"})
    OWN_OR_ADMINS_PAGE = ({"owner", "admin"}, {"outsider"})
    REST = (SESSIONS | API_TOKENS, set())
    OWN_REST = ({"owner", "owner's token"}, {"outsider", "outsider's token", "admin"})
    ENROLLING = ({"enrolment token"}, set())
    HOST = (HOSTS, set())
    OWN_ATTEMPT = ({"host"}, {"other host"})
    ADMIN = ({"admin"}, set())


BATCH, API_BATCH = {"pk": "batch"}, {"id": "batch"}
ATTEMPT = {"attempt": "attempt", "sha256": "sha256"}

# A route's rule, the methods to try, and the attributes of `things` that fill its address.
RULES = {
    "healthz": (Rule.PUBLIC, "GET", {}),
    "login": (Rule.PUBLIC, "GET", {}),
    "logout": (Rule.PAGE, "POST", {}),
    "password": (Rule.PAGE, "GET", {}),
    "batch-list": (Rule.PAGE, "GET", {}),
    "home": (Rule.PAGE, "GET", {}),
    "app-list": (Rule.PAGE, "GET", {}),
    "batch-new": (Rule.PAGE, "POST", {"app": "app"}),
    "batch-detail": (Rule.OWN_PAGE, "GET", BATCH),
    "batch-pause": (Rule.OWN_PAGE, "POST", BATCH),
    "batch-resume": (Rule.OWN_PAGE, "POST", BATCH),
    "batch-cancel": (Rule.OWN_PAGE, "POST", BATCH),
    "batch-retry": (Rule.OWN_PAGE, "POST", BATCH),
    "batch-keep": (Rule.OWN_PAGE, "POST", BATCH),
    "batch-extend": (Rule.OWN_PAGE, "POST", BATCH),
    "batch-first": (Rule.OWN_PAGE, "POST", BATCH),
    "batch-delete": (Rule.OWN_PAGE, "POST", BATCH),
    "batch-outputs": (Rule.OWN_PAGE, "GET", BATCH),
    "batch-results": (Rule.OWN_PAGE, "GET", BATCH),
    "batch-package": (Rule.OWN_PAGE, "POST", BATCH),
    "batch-file": (Rule.OWN_PAGE, "GET", BATCH | {"file": "file"}),
    "package-zip": (Rule.OWN_PAGE, "GET", BATCH | {"number": "package"}),
    "job-find": (Rule.OWN_PAGE, "GET", BATCH),
    "job-detail": (Rule.OWN_PAGE, "GET", BATCH | {"index": "job_index"}),
    "usage": (Rule.PAGE, "GET", {}),
    "upload-delete": (Rule.OWN_PAGE, "POST", {"pk": "upload"}),
    "share": (Rule.PAGE, "GET", {}),
    "notices": (Rule.PAGE, "GET", {}),
    "hosts": (Rule.PAGE, "GET", {}),
    "host-add": (Rule.PAGE, "POST", {}),
    "host-preferences": (Rule.OWN_OR_ADMINS_PAGE, "GET POST", {"pk": "host"}),
    "host-revoke": (Rule.OWN_OR_ADMINS_PAGE, "POST", {"pk": "host"}),
    "enrolment-token-revoke": (Rule.OWN_OR_ADMINS_PAGE, "POST", {"pk": "enrolment_token"}),
    "tokens": (Rule.PAGE, "GET", {}),
    "token-revoke": (Rule.OWN_PAGE, "POST", {"pk": "token"}),
    "api:schema": (Rule.PUBLIC_REST, "GET", {}),
    "api:docs": (Rule.PUBLIC_REST, "GET", {}),
    "api:no-such-route": (Rule.NOTHING_THERE, "GET", {}),
    "api:me": (Rule.REST, "GET", {}),
    "api:share": (Rule.REST, "GET", {}),
    "api:apps": (Rule.REST, "GET", {}),
    "api:app": (Rule.REST, "GET", {"name": "app"}),
    "api:hosts": (Rule.REST, "GET", {}),
    "api:uploads": (Rule.REST, "POST", {}),
    "api:upload": (Rule.OWN_REST, "HEAD PATCH DELETE", {"id": "upload"}),
    "api:batches": (Rule.REST, "GET POST", {}),
    "api:preview": (Rule.REST, "POST", {}),
    "api:batch": (Rule.OWN_REST, "GET DELETE", API_BATCH),
    "api:batch-pause": (Rule.OWN_REST, "POST", API_BATCH),
    "api:batch-resume": (Rule.OWN_REST, "POST", API_BATCH),
    "api:batch-cancel": (Rule.OWN_REST, "POST", API_BATCH),
    "api:batch-retry": (Rule.OWN_REST, "POST", API_BATCH),
    "api:batch-keep": (Rule.OWN_REST, "POST", API_BATCH),
    "api:batch-extend": (Rule.OWN_REST, "POST", API_BATCH),
    "api:batch-priority": (Rule.OWN_REST, "POST", API_BATCH),
    "api:batch-why": (Rule.OWN_REST, "GET", API_BATCH),
    "api:jobs": (Rule.OWN_REST, "GET", API_BATCH),
    "api:job": (Rule.OWN_REST, "GET", API_BATCH | {"name": "job_name"}),
    "api:results": (Rule.OWN_REST, "GET", API_BATCH),
    "api:batch-file": (Rule.OWN_REST, "GET", API_BATCH | {"file": "file"}),
    "api:outputs-zip": (Rule.OWN_REST, "GET", API_BATCH),
    "api:results-csv": (Rule.OWN_REST, "GET", API_BATCH),
    "api:packages": (Rule.OWN_REST, "GET POST", API_BATCH),
    "api:package-zip": (Rule.OWN_REST, "GET", API_BATCH | {"number": "package"}),
    "dispatch:schema": (Rule.PUBLIC, "GET", {}),
    "dispatch:enrol": (Rule.ENROLLING, "POST", {}),
    "dispatch:sync": (Rule.HOST, "POST", {}),
    "dispatch:wait": (Rule.HOST, "GET", {}),
    "dispatch:input": (Rule.OWN_ATTEMPT, "GET", ATTEMPT),
    "dispatch:output": (Rule.OWN_ATTEMPT, "PUT", ATTEMPT),
    "admin:login": (Rule.PUBLIC, "GET", {}),
    "admin:*": (Rule.ADMIN, "GET", {}),
}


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
def things(submitter, host):
    """One of everything, all the submitter's."""
    batch = make_batch(submitter, array="1-2", files=[("in", b"in")], outputs=["out"])
    done, running = host.take(2)
    host.finish(done, {"out": b"out"})
    building.request(batch)
    settle(batch)
    Host.objects.update(owner=submitter)
    enrolling.issue_token("foreign", submitter)
    accounts.issue_token(submitter, "tests")
    return SimpleNamespace(
        app="script",
        batch=batch.pk,
        job_index=0,
        job_name="1",
        file=results.outputs_of(batch).get().pk,
        package=batch.packages.get().number,
        upload=uploads.create(submitter, 10).pk,
        token=submitter.tokens.get().pk,
        enrolment_token=submitter.enrolment_tokens.get().pk,
        host=host.row.pk,
        attempt=running.attempt,
        sha256=batch.plan.recipe.files[0].sha256,
    )


@pytest.fixture
def visit(things, submitter, outsider, admin, host):
    """Make a request as one of `EVERYONE`, and undo whatever it did."""
    users = {"owner": submitter, "outsider": outsider, "admin": admin}
    secrets = {
        "owner's token": accounts.issue_token(submitter, "visits"),
        "outsider's token": accounts.issue_token(outsider, "visits"),
        "enrolment token": enrolling.issue_token("home", admin),
        "host": host.credential,
        "other host": FakeHost("lab-2").credential,
    }

    @transaction.atomic
    def request(who, method, address):
        client, headers = Client(), {"Tus-Resumable": "1.0.0"}
        if who in users:
            client.force_login(users[who])
        if who in secrets:
            headers["Authorization"] = f"Bearer {secrets[who]}"
        query = "?kind=stdout" if method == "PUT" else ""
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


def expected(rule, who):
    let_in, not_found = rule.value
    return "let in" if who in let_in else "not found" if who in not_found else "turned away"


def test_every_route_has_an_access_rule():
    assert {row_of(name) for name, _pattern in routes()} == RULES.keys()


@pytest.mark.parametrize("name", [name for name in RULES if name != "admin:*"])
def test_route_keeps_its_rule(name, things, visit):
    rule, methods, arguments = RULES[name]
    address = reverse(name, kwargs={key: getattr(things, arguments[key]) for key in arguments})
    tries = [(who, method) for method in methods.split() for who in sorted(EVERYONE)]

    outcomes = {(who, method): outcome(visit(who, method, address)) for who, method in tries}

    assert outcomes == {(who, method): expected(rule, who) for who, method in tries}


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
