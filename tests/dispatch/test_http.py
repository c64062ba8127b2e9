import hashlib
import json

import pytest
from django.test import Client

from batchyard import wire
from scheduler.dispatch import news
from scheduler.errors import Forbidden
from scheduler.hosts import enrolling
from scheduler.hosts.models import EnrolmentToken, Host
from scheduler.site.models import SiteSettings
from scheduler.submitters import accounts
from tests.batches.helpers import counts, used
from tests.factories import FakeHost, make_app, make_batch

pytestmark = pytest.mark.usefixtures("site")

MACHINE = {"name": "lab-2", "platform": "x86", "cpus": 2, "memory_bytes": 10**9}
BIG = bytes(range(256)) * 100
BIG_HASH = hashlib.sha256(BIG).hexdigest()


def call(secret, method, route, body=b"", **headers):
    headers["Authorization"] = f"Bearer {secret}"
    body = body if isinstance(body, bytes) else json.dumps(body)
    url = f"/dispatch/v1/{route}"
    return Client().generic(method, url, body, "application/json", headers=headers)


def enrol(token, **machine):
    return call(token, "POST", "enrol/", {"version": wire.VERSION, "machine": MACHINE | machine})


def sync(host, **fields):
    body = {"version": wire.VERSION, "request_id": "r1"} | fields
    return call(host.credential, "POST", "sync/", body)


def put(host, work, query="kind=output&name=a", data=BIG):
    return call(host.credential, "PUT", f"attempts/{work.attempt}/outputs/{BIG_HASH}?{query}", data)


def get(host, work, sha256=BIG_HASH, **headers):
    return call(host.credential, "GET", f"attempts/{work.attempt}/inputs/{sha256}", **headers)


def test_one_token_enrols_many_hosts_in_its_pool_each_with_its_own_credential():
    token = enrolling.issue_token("campus")

    first, second = enrol(token, pool="home").json(), enrol(token).json()

    assert first["pool"] == second["pool"] == "campus"
    assert first["credential"] != second["credential"]
    assert Host.matching(first["credential"]).get().pk == first["host"]


def test_only_admins_add_hosts_to_trusted_pools(submitter, admin):
    with pytest.raises(Forbidden):
        enrolling.issue_token("home", submitter)

    assert enrol(enrolling.issue_token("foreign", submitter)).status_code == 200
    assert enrol(enrolling.issue_token("home", admin)).status_code == 200


def test_each_secret_opens_only_its_own_door(submitter, host):
    token, api_token = enrolling.issue_token("home"), accounts.issue_token(submitter, "t")

    answers = [enrol(secret) for secret in (host.credential, api_token, "")]
    answers += [call(secret, "POST", "sync/") for secret in (token, api_token, "")]
    answers += [
        Client().get("/api/v1/me/", headers={"Authorization": f"Bearer {secret}"})
        for secret in (token, host.credential)
    ]

    assert {answer.status_code for answer in answers} == {401}


def test_revoking_a_token_or_a_host_shuts_out_that_one_alone(host):
    token, other = enrolling.issue_token("home"), FakeHost()
    for row in EnrolmentToken.objects.all():
        row.revoke()
    host.row.revoke()

    assert [a.status_code for a in (enrol(token), sync(host), sync(other))] == [401, 401, 200]


def test_what_a_host_says_of_itself_is_made_storable():
    answer = enrol(enrolling.issue_token("home"), name="a\0" * 200, cpus=-1, memory_bytes=10**30)

    host = Host.objects.get(pk=answer.json()["host"])
    assert (len(host.name), host.cpus, host.memory_bytes) == (200, 0, 2**60)


@pytest.mark.parametrize(("version", "words"), [(0, "This agent is"), (2, "The server is")])
def test_another_version_is_told_which_side_to_upgrade(host, version, words):
    problem = sync(host, version=version, held="shaped otherwise").json()

    assert problem["code"] == "wrong_version"
    assert problem["detail"].startswith(f"{words} too old")


def test_unknown_fields_are_ignored(submitter, host):
    batch = make_batch(submitter)
    report = {"attempt": host.take()[0].attempt, "outcome": "exited", "exit_code": 0, "new": 1}

    sync(host, reports=[report], machine=MACHINE | {"tpus": []}, new={"a": 1})

    assert counts(batch) == {"succeeded": 1}


@pytest.mark.parametrize(
    "body",
    [
        *(b"", b"[]", b"null", b"{", b"\xff", b'{"version": "1"}', b'{"version": 1}'),
        b'{"version": 1, "request_id": "a", "\xff": 1}',
        b'{"version": 1, "a": ' + b"[" * 100_000,
        {"request_id": ""},
        {"request_id": "a/b"},
        {"request_id": "\ud800"},
        {"ahead": "many"},
        {"held": [None]},
        {"reports": None},
        {"reports": [{"outcome": "exited"}]},
        {"reports": [{"attempt": "1-a", "outcome": "exited"}] * (wire.MAX_ATTEMPTS + 1)},
        {"machine": MACHINE | {"attributes": {"a": "\0"}}},
        {"machine": MACHINE | {"attributes": {"a": []}}},
    ],
    ids=lambda body: ascii(body)[:40],
)
def test_a_malformed_request_is_refused_as_a_problem(host, body):
    raw = isinstance(body, bytes)

    answer = call(host.credential, "POST", "sync/", body) if raw else sync(host, **body)

    refusals = [(400, "invalid"), (413, "too_large"), (413, "nested_too_deep")]
    assert (answer.status_code, answer.json()["code"]) in refusals


def test_attempts_that_never_were_are_stopped(host):
    keys = ["", "\0", "1-a", "9" * 18 + "-a", "9" * 30 + "-a"]

    assert sync(host, held=[{"attempt": key} for key in keys]).json()["stop"] == sorted(keys)


def test_a_report_that_cannot_be_read_costs_only_its_own_attempt(submitter, host):
    batch = make_batch(submitter, array="1-2")
    good, bad = ({"attempt": work.attempt, "exit_code": 0} for work in host.take(2))

    sync(host, reports=[bad | {"outcome": "evaporated"}, good | {"outcome": "exited"}])

    assert counts(batch) == {"succeeded": 1, "waiting": 1}


def test_a_request_repeated_after_a_lost_reply_gets_the_same_work(submitter, host):
    batch = make_batch(submitter, array="1-30", files=[("a", b"1")])
    report = {"attempt": host.take()[0].attempt, "outcome": "exited", "exit_code": 0}

    first, again = (sync(host, ahead=12, reports=[report]).json() for _ in range(2))

    for assignment in first["work"] + again["work"]:
        assert assignment.pop("deadline_seconds") > 0  # It counts down between the two.
    assert all(first[key] == again[key] for key in ("accepted", "work", "contents"))
    assert counts(batch) == {"succeeded": 1, "running": 12, "waiting": 17}


def test_a_host_downloads_inputs_of_the_batch_and_the_app_by_range(tmp_path, submitter, host):
    make_app(tmp_path, 'name = "a"\ncommand = "a"\nfiles = "tool"', tool="the tool")
    make_batch(submitter, app="a", files=[("big", BIG)])
    [work] = host.take()

    assert get(host, work, work.files[0].sha256).getvalue() == b"the tool"
    assert get(host, work, Range="bytes=100-").getvalue() == BIG[100:]


def test_a_host_reads_only_the_inputs_of_its_own_live_attempts(tmp_path, submitter, host):
    make_app(tmp_path, 'name = "a"\ncommand = "a"', unlisted="private")
    make_batch(submitter, app="a", each=[("big", BIG), ("small", b"1")])
    with_big, without = host.take(2)

    answers = [get(FakeHost(), with_big), get(host, without)]
    answers.append(get(host, with_big, hashlib.sha256(b"private").hexdigest()))
    host.finish(with_big)
    answers.append(get(host, with_big))

    assert [answer.status_code for answer in answers] == [404] * 4


def test_a_host_writes_only_to_its_own_live_attempts(submitter, host):
    make_batch(submitter)
    [work] = host.take()

    theirs = put(FakeHost(), work)
    host.finish(work)

    assert (theirs.status_code, put(host, work).status_code, used(submitter)) == (404, 404, 0)


def test_an_incomplete_report_is_accepted_once_its_file_is_put(submitter, host):
    make_batch(submitter)
    [work] = host.take()
    file = {"kind": "output", "name": "a", "sha256": BIG_HASH, "size": len(BIG)}
    report = {"attempt": work.attempt, "outcome": "exited", "exit_code": 0, "files": [file]}

    before = sync(host, reports=[report]).json()
    statuses = [put(host, work).status_code for _ in range(2)]
    after = sync(host, reports=[report]).json()

    assert before["incomplete"] == after["accepted"] == [work.attempt]
    assert (statuses, used(submitter)) == ([204, 204], len(BIG))


@pytest.mark.parametrize(
    ("query", "data", "code"),
    [
        ("kind=output&name=b", BIG, "too_large"),
        ("kind=stdout", BIG, "too_large"),
        ("kind=output&name=a", BIG[1:], "checksum_mismatch"),
        ("kind=output&name=../a", BIG, "bad_name"),
        ("kind=output&name=%00", BIG, "invalid"),
        ("kind=core", BIG, "invalid"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_upload_changes_nothing(submitter, host, query, data, code):
    limits = {"max_output_bytes": 2 * len(BIG) - 1, "max_log_bytes": 1000}
    SiteSettings.objects.update_or_create(pk=1, defaults=limits)
    make_batch(submitter)
    [work] = host.take()
    put(host, work)

    assert (put(host, work, query, data).json()["code"], used(submitter)) == (code, len(BIG))


def wait(host, seen, timeout):
    return call(host.credential, "GET", f"wait/?news={seen}&timeout={timeout}").json()


def test_a_waiting_host_is_woken_by_a_submission(
    submitter, host, monkeypatch, django_capture_on_commit_callbacks
):
    seen = host.sync().news

    def submit_meanwhile(heard, seconds):
        with django_capture_on_commit_callbacks(execute=True):
            make_batch(submitter)

    monkeypatch.setattr(news._bell, "wait", submit_meanwhile)

    assert wait(host, seen, 20) == {"news": seen + 1, "pause_seconds": 0}


def test_a_wait_with_no_news_ends_at_its_timeout(host):
    seen = host.sync().news

    assert wait(host, seen, 0)["news"] == seen


def test_a_waiter_for_whom_no_thread_is_left_is_told_to_pause(host, monkeypatch):
    monkeypatch.setattr(news, "_seats", news.threading.Semaphore(0))

    assert wait(host, host.sync().news, 20)["pause_seconds"] > 0


def test_the_protocol_describes_itself(client):
    paths = client.get("/dispatch/v1/schema/").json()["paths"]

    assert {"/dispatch/v1/enrol/", "/dispatch/v1/sync/", "/dispatch/v1/wait/"} < paths.keys()
