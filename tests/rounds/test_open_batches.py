"""Open batches through the REST API."""

import threading
from collections import Counter
from datetime import timedelta

import pytest
from django.utils import timezone

from scheduler.batches import arrivals, control
from scheduler.http import bells
from scheduler.rounds import closing, keys
from tests.api.calls import (
    download,
    post_form,
    refusal,
    rows_of,
    submit,
    upload,
    url_of,
    used,
)
from tests.e2e.site import wait_for
from tests.factories import make_app, make_batch, settle
from tests.rounds.scripting import Pool, given


@pytest.fixture
def batch(submitter):
    return make_batch(submitter, open=True, close_after="10m")


def add(api, batch, key="", **round):
    headers = {"Idempotency-Key": key}
    return api.post(url_of(batch, "rounds/"), round, format="json", headers=headers)


def history(batch):
    return [event.reason["code"] for event in batch.events.order_by("pk")][2:]


def in_minutes(minutes):
    return timezone.now() + timedelta(minutes=minutes)


def test_an_open_batch_waits_for_its_script_and_finishes_once_closed(api, batch, host):
    add(api, batch)
    Pool(host).work()
    idle = api.get(url_of(batch)).json()

    closed = api.post(url_of(batch, "close/")).json()

    assert (idle["state"], idle["open"], idle["reason_code"]) == ("active", True, "awaiting_jobs")
    assert (closed["state"], closed["open"], closed["jobs"]["succeeded"]) == ("finished", False, 1)
    assert refusal(add(api, batch)) == (409, "closed")
    assert api.post(url_of(batch, "close/")).status_code == 200
    assert history(batch) == ["batch_closed", "batch_finish"]


@pytest.mark.parametrize("state", ["open", "closed"])
def test_a_batch_with_no_jobs_can_be_looked_at_in_every_way(api, client, batch, state):
    if state == "closed":
        closing.close(batch, actor=batch.submitter)
    client.force_login(batch.submitter)
    routes = ["jobs/", "jobs/?search=1", "jobs/?sort=-name", "why/", "failures/", "outputs.zip"]
    pages = ["", "?search=1", "again/"]

    assert {api.get(url_of(batch, route)).status_code for route in routes} == {200}
    assert {client.get(batch.get_absolute_url() + p, follow=True).status_code for p in pages} == {
        200
    }
    assert api.get(url_of(batch, "jobs/")).json()["results"] == []
    assert refusal(api.get(url_of(batch, "jobs/1/"))) == (404, "not_found")
    assert rows_of(download(api, url_of(batch, "results.csv"))) == []


def test_each_rounds_parameters_become_columns_that_can_be_searched(api, submitter):
    batch = make_batch(submitter, open=True, command=["fit", "{a}"])
    add(api, batch, jobs=[{"params": {"a": 2}}, {"params": {"a": 1}}])
    post_form(api, "param=a=3", "param=b=x", ("file", "in", b"1"), url=url_of(batch, "rounds/"))

    def found(query):
        return [job["name"] for job in api.get(url_of(batch, f"jobs/?{query}")).json()["results"]]

    rows = rows_of(download(api, url_of(batch, "results.csv")))
    assert [(row["a"], row["b"]) for row in rows] == [("2", ""), ("1", ""), ("3", "x")]
    assert (found("search=b%3Dx"), found("sort=a")) == (["3"], ["2", "1", "3"])


def test_items_and_the_shared_value_are_charged_files_and_numbers_stay_numbers(api, batch, host):
    body = '{"items": [0.10, 1E3], "shared": 2.50, "groups": 1}'

    api.post(url_of(batch, "rounds/"), body, content_type="application/json")

    [task] = host.sync(free_cpus=1, free_memory_bytes=10**10).work
    assert (given(task, "items.json"), given(task, "shared.json")) == ([0.1, 1000], 2.5)
    assert used(batch.submitter) == len("[0.1,1000.0]2.5")
    api.delete(url_of(batch))
    assert used(batch.submitter) == 0


def test_a_repeated_request_needs_its_uploads_no_more(api, batch):
    files = [{"name": "big", "upload": upload(api, b"data")}]

    first, second = (add(api, batch, "once", files=files).json() for _ in range(2))

    assert first == second
    assert batch.jobs.count() == 1


def test_a_replay_may_group_its_items_otherwise(api, batch):
    add(api, batch, number=1, items=[1, 2], groups=2)

    assert add(api, batch, number=1, items=[1, 2], groups=1).json()["sizes"] == [1, 1]
    assert refusal(add(api, batch, number=1, items=[1, 2], shared=0)) == (409, "round_differs")


BAD_ROUNDS = [
    ({"jobs": [{"name": "ALPHA"}]}, "duplicate_name"),
    ({"jobs": [{"name": "éTÉ"}]}, "duplicate_name"),
    ({"jobs": [{"name": "4"}, {}]}, "duplicate_name"),
    ({"jobs": [{"name": "../x"}], "files": [{"name": "a", "content": "a"}]}, "bad_name"),
    ({"files": [{"name": "a", "sha256": "0" * 64}]}, "missing_file"),
    ({"items": [1], "files": [{"name": "items.json", "content": "a"}]}, "duplicate_name"),
    ({"number": 3, "items": [1]}, "invalid"),
    ({"items": []}, "invalid"),
    ({"items": [1], "jobs": [{}]}, "invalid"),
    ({"shared": 1}, "invalid"),
    ({"jobs": [{}] * (keys.MAX_JOBS + 1)}, "invalid"),
    ({"item": [1]}, "unknown_key"),
]


def test_a_bad_round_leaves_nothing(api, batch):
    add(api, batch, jobs=[{"name": "Alpha"}, {"name": "Été"}])

    answers = [refusal(add(api, batch, **round)) for round, _ in BAD_ROUNDS]

    assert answers == [(400, code) for _, code in BAD_ROUNDS]
    assert (batch.rounds.count(), batch.jobs.count(), used(batch.submitter)) == (1, 2, 0)


def test_a_round_needs_what_a_submission_does(api, submitter, batch):
    needy = make_batch(submitter, open=True, command=["fit", "{a}"])
    assert refusal(lacking := add(api, needy, items=[1])) == (400, "unknown_placeholder")
    assert "Give the round a parameter of that name." in lacking.json()["detail"]
    assert refusal(add(api, make_batch(submitter))) == (409, "not_open")
    control.cancel(needy, actor=None)
    assert refusal(add(api, needy)) == (409, "wrong_state")

    type(submitter).objects.update(scripts=False)

    assert refusal(add(api, batch)) == (403, "scripts_not_allowed")


@pytest.mark.parametrize(
    "more",
    [{"array": "1-3"}, {"grid": {"a": [1]}}, {"trial": 2}, {"open": False, "close_after": 5}],
)
def test_an_open_batch_takes_no_key_that_is_about_all_its_jobs(api, more):
    answer = submit(api, **{"open": True} | more)

    assert refusal(answer) == (400, "invalid")
    assert answer.json()["errors"][0]["field"] in more


def test_a_forms_field_that_the_command_uses_is_still_a_parameter(api, submitter):
    post_form(api, "command=hash {rounds}", "rounds=10", "open=true")

    batch = submitter.batches.get()
    assert (batch.plan.recipe.params, batch.expected_rounds) == ({"rounds": "10"}, 0)
    assert batch.is_open


def test_an_app_may_prepare_each_job_of_a_round_but_not_make_them(api, submitter, tmp_path):
    toml = 'name = "{}"\ncommand = ["run", "{{seed}}"]'
    seeds = "def prepare_job(job): job.params['seed'] = job.name"
    make_app(tmp_path / "a", toml.format("seeds"), hooks=seeds)
    make_app(tmp_path / "b", toml.format("makes"), hooks="def prepare_batch(batch): pass")
    batch = make_batch(submitter, app="seeds", open=True)

    add(api, batch, items=[1, 2], groups=2)
    settle(batch)

    assert [job.params["seed"] for job in batch.jobs.order_by("index")] == ["1", "2"]
    assert refusal(submit(api, app="makes", command=None, open=True)) == (400, "invalid")


def test_again_gives_an_open_batch_with_no_rounds(api, batch):
    add(api, batch, items=[1])

    preview = api.post("/api/v1/batches/preview/", {"again": batch.pk}, format="json").json()
    again = make_batch(batch.submitter, again=batch.pk)

    assert (preview["jobs"], again.total, again.is_open) == (0, 0, True)
    assert (again.close_after_seconds, again.plan.recipe) == (600, batch.plan.recipe)
    listed = make_batch(batch.submitter, again=batch.pk, array="1-3")
    assert (listed.total, listed.in_rounds, listed.plan.recipe.outputs) == (3, False, [])


def test_an_abandoned_batch_closes_lets_its_jobs_end_and_opens_for_its_script(api, batch, host):
    add(api, batch)
    closing.close_abandoned(in_minutes(9))
    assert history(batch) == []

    closing.close_abandoned(in_minutes(11))
    Pool(host).work()
    add(api, batch)

    batch.refresh_from_db()
    assert history(batch) == ["batch_abandoned", "batch_finish", "batch_reopen"]
    assert (batch.is_open, batch.succeeded, batch.waiting) == (True, 1, 1)


@pytest.mark.parametrize(("query", "is_open"), [("present=true", True), ("", False)])
def test_a_waiting_script_keeps_its_batch_open_and_an_onlooker_does_not(api, batch, query, is_open):
    type(batch).objects.update(attended_at=in_minutes(-11))

    api.get(url_of(batch, f"results/?{query}"))
    settle(batch)

    assert batch.is_open == is_open


def test_one_submitters_waits_leave_seats_to_others(api, batch, monkeypatch):
    monkeypatch.setattr(arrivals, "_seated", Counter({batch.submitter_id: arrivals.SEATS // 2}))
    monkeypatch.setattr(arrivals._bell, "wait", lambda *_: pytest.fail("It was given a seat."))

    assert api.get(url_of(batch, "results/?wait=20")).json()["results"] == []


def test_a_bell_wakes_every_listener_and_forgets_those_that_died(settings, tmp_path):
    settings.DATA_DIR = tmp_path
    ringer, *listeners = (bells.Bell("test") for _ in range(3))
    waiters = [threading.Thread(target=bell.wait, args=(0, 60)) for bell in listeners]
    for waiter in waiters:
        waiter.start()
    wait_for(lambda: len(list(tmp_path.rglob("*.pipe"))) == 2)
    bells.os.mkfifo(dead := ringer._folder / "dead.pipe")

    ringer.ring()

    for waiter in waiters:
        waiter.join()
    assert ([bell.rings for bell in listeners], dead.exists()) == ([1, 1], False)
