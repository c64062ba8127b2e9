import json

import pytest
from rest_framework.test import APIClient

from scheduler.batches.spec import Submission
from tests.api.calls import (
    BATCHES,
    MULTIPART,
    TUS,
    UPLOADS,
    begin_upload,
    client_of,
    form_body,
    patch,
    post_form,
    refusal,
    submit,
    url_of,
)
from tests.factories import FakeHost, make_batch, make_submitter

JSON = "application/json"
ODD_VALUES = [
    *(True, 10**400, float("nan"), "a\0b", "\ud800", "x" * 3000),
    *([None], ["\ud800"], {"\ud800": "a"}, {"a": [10**400]}),
]


@pytest.mark.parametrize(
    ("method", "route", "expected"),
    [
        ("GET", "nothing/", (404, "not_found")),
        ("POST", "batches", (404, "not_found")),
        ("GET", f"batches/{10**30}/", (404, "not_found")),
        ("GET", f"batches/ID/files/{10**30}/", (404, "not_found")),
        ("GET", f"batches/ID/packages/{10**30}.zip", (404, "not_found")),
        ("GET", "batches/ID/jobs/a%00b/", (404, "not_found")),
        ("GET", "batches/ID/jobs/%ED%A0%80/", (404, "not_found")),
        ("GET", "apps/nothing/", (404, "not_found")),
        ("PUT", "batches/", (405, "method_not_allowed")),
        ("OPTIONS", "batches/preview/", (405, "method_not_allowed")),
        ("GET", "batches/ID/pause/", (405, "method_not_allowed")),
        ("POST", "batches/", (400, "invalid")),
        ("GET", "batches/?state=%00", (400, "invalid")),
        ("GET", "batches/?cursor=cD1hYmM=", (400, "invalid")),
        ("GET", f"hosts/?cursor={10**30}", (400, "invalid")),
        ("GET", "apps/?cursor=%00", (400, "invalid")),
        ("GET", "batches/ID/jobs/?cursor=-1", (400, "invalid")),
        ("GET", f"batches/ID/results/?after={10**30}", (400, "invalid")),
        ("GET", "batches/ID/outputs.zip?logs=perhaps", (400, "invalid")),
    ],
)
def test_a_wrong_address_gets_a_problem(api, submitter, method, route, expected):
    url = "/api/v1/" + route.replace("ID", str(make_batch(submitter).pk))

    assert refusal(api.generic(method, url)) == expected


@pytest.mark.parametrize(
    ("kind", "body", "expected"),
    [
        (JSON, b'{"command": ', (400, "parse_error")),
        (JSON, b"\xff\xfe\xfd", (400, "parse_error")),
        (JSON, b"[" * 100_000, (413, "nested_too_deep")),
        (JSON, b"9" * 5000, (400, "parse_error")),
        (JSON, b"null", (400, "invalid")),
        (JSON, b"[]", (400, "invalid")),
        (JSON, b'"text"', (400, "invalid")),
        (JSON, b" " * 200_001, (413, "too_large")),
        ("application/x-www-form-urlencoded", b"a" * 200_001, (413, "too_large")),
        ("application/x-www-form-urlencoded", b"%00=%ff", (400, "unknown_key")),
        ("application/toml", b"a = 1", (415, "unsupported_media_type")),
        ("multipart/form-data", b"no boundary", (400, "parse_error")),
        (MULTIPART, form_body("a=" + "a" * 200_001), (413, "too_large")),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_malformed_body_gets_a_problem(api, submitter, settings, kind, body, expected):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 200_000

    for url in (BATCHES, url_of(make_batch(submitter), "keep/")):
        assert refusal(api.generic("POST", url, body, kind)) == expected


def nestings(value):
    file = {"name": "a", "content": "a"}
    yield from ({key: value} for key in Submission._declared_fields)
    for key in ("name", "content", "executable", "input"):
        yield {"each": [file | {key: value}]}
    for key in ("upload", "sha256"):
        yield {"files": [{"name": "a", key: value}]}
    yield {"files": [{"name": "a", "sha256": "0" * 64, "size": value}]}
    yield {"table": {"name": "t.csv", "content": "a\n1\n"}, "encoding": value}
    yield from ({"jobs": [{key: value}]} for key in ("name", "params", "files"))
    yield from ({"params": {"a": value}}, {"jobs": [{"params": {"a": value}}]})


@pytest.mark.parametrize("value", ODD_VALUES, ids=lambda value: ascii(value)[:16])
def test_an_odd_value_anywhere_is_refused_or_runs(api, value):
    host = FakeHost(runners=["plain", "podman"])  # Any text can be the name of an image.
    for keys in nestings(value):
        response = api.generic("POST", BATCHES, json.dumps({"command": ["true"]} | keys), JSON)
        assert response.status_code == 201 or refusal(response)[0] in (400, 413), keys

    closed = [batch for batch in api.get(BATCHES).json()["results"] if not batch["open"]]
    assert len(host.run_all()) == len(closed)


def test_a_chunked_body_is_told_to_state_its_length(api):
    upload_url = begin_upload(api, 1)["Location"]
    chunked = {"HTTP_TRANSFER_ENCODING": "chunked", "CONTENT_LENGTH": ""}

    assert refusal(post_form(api, "command=true", **chunked)) == (411, "length_required")
    assert refusal(patch(api, upload_url, 0, b"x", **chunked)) == (411, "length_required")


def test_a_wrong_method_is_told_the_right_ones(api):
    assert "POST" in api.put(BATCHES)["Allow"]
    assert "POST" in api.put(UPLOADS, headers=TUS)["Allow"]


def test_every_fault_is_listed_with_its_field(api):
    problem = submit(api, cpus=0, memory="lots").json()

    assert [fault["field"] for fault in problem["errors"]] == ["cpus", "memory"]


def test_an_overlong_idempotency_key_is_refused(api):
    response = post_form(api, "command=true", headers={"Idempotency-Key": "k" * 201})

    assert refusal(response) == (400, "invalid")


def test_an_action_that_the_state_forbids_is_a_conflict(api, submitter):
    batch = make_batch(submitter)
    api.post(url_of(batch, "cancel/"))

    assert refusal(api.post(url_of(batch, "resume/"))) == (409, "wrong_state")


def test_a_command_needs_permission(site):
    plain = client_of(make_submitter("plain", scripts=False))

    assert refusal(submit(plain)) == (403, "scripts_not_allowed")


def test_a_request_with_no_token_is_challenged(site):
    response = post_form(APIClient(), ("files", "a", b"a"))

    assert refusal(response) == (401, "not_authenticated")
    assert response["WWW-Authenticate"] == "Bearer"


def test_a_bug_is_a_problem_too_and_gives_nothing_away(api, monkeypatch):
    api.raise_request_exception = False

    with monkeypatch.context() as patches:
        patches.setattr("submit_api.views.site.Me.get_object", lambda view: {}["secret"])
        response = api.get("/api/v1/me/")

    assert (response.status_code, response.json()["code"]) == (500, "server_error")
    assert "secret" not in response.text
