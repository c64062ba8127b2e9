import base64

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from scheduler.batches import sharing
from scheduler.packages import building
from submit_api import pagination
from submit_api.views import results
from tests.api.calls import BATCHES, BIG, begin_upload, client_of, download, noise, refusal, url_of
from tests.factories import FakeHost, make_app, make_batch, make_submitter, settle


def pages(api, url, key):
    found = []
    while url:
        page = api.get(url).json()
        found.append([item[key] for item in page["results"]])
        url = page["next"]
    return found


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(pagination.OldestFirst, "page_size", 2)
    monkeypatch.setattr(results, "PAGE", 2)


def test_batches_come_newest_first_and_a_new_one_shifts_no_page(
    api, submitter, outsider, small_pages
):
    for name in "abcd":
        make_batch(submitter, name=name)
    make_batch(outsider)

    first = api.get(BATCHES).json()
    make_batch(submitter, name="e")

    assert [batch["name"] for batch in first["results"]] == ["d", "c"]
    assert pages(api, first["next"], "name") == [["b", "a"]]


def test_actions_answer_with_the_batch_and_the_list_filters_by_state(api, submitter, host):
    batch = make_batch(submitter, name="a")
    host.run_all(lambda job: {"exit_code": 1})
    make_batch(submitter, name="b")
    actions = ["retry", "pause", "resume", "cancel"]

    states = [api.post(url_of(batch, f"{action}/")).json()["state"] for action in actions]

    assert states == ["active", "paused", "active", "cancelled"]
    assert pages(api, f"{BATCHES}?state=cancelled", "name") == [["a"]]


def test_apps_and_hosts_are_paged(api, tmp_path, small_pages):
    for name in "ba":
        make_app(tmp_path / name, f'name = "{name}"\ncommand = ["true"]')
    for name in "xyz":
        FakeHost(name)

    assert pages(api, "/api/v1/apps/", "name") == [["a", "b"], ["script"]]
    assert pages(api, "/api/v1/hosts/", "name") == [["x", "y"], ["z"]]


def test_jobs_are_paged_in_order_and_by_state(api, submitter, host, small_pages):
    batch = make_batch(submitter, array="1-5")
    assert pages(api, url_of(batch, "jobs/"), "name") == [["1", "2"], ["3", "4"], ["5"]]

    host.finish(host.take(2)[1])

    assert pages(api, url_of(batch, "jobs/?state=waiting"), "name") == [["3", "4"], ["5"]]
    assert pages(api, url_of(batch, "jobs/?state=succeeded"), "name") == [["2"]]


def test_a_job_with_no_row_yet_can_be_read(api, submitter):
    batch = make_batch(submitter, command=["echo", "{index}"], array="1-1000000")

    job = api.get(url_of(batch, "jobs/999999/")).json()

    assert (job["state"], job["command"], job["attempts"]) == ("waiting", ["echo", "999999"], [])


def test_each_attempt_keeps_its_own_log(api, submitter, host):
    batch = make_batch(submitter)
    host.finish(host.take()[0], exit_code=1, stderr=b"first")
    host.finish(host.take()[0], stderr=b"second")

    attempts = api.get(url_of(batch, "jobs/1/")).json()["attempts"]

    assert [(a["number"], a["state"], download(api, a["files"][0]["url"])) for a in attempts] == [
        (1, "failed", b"first"),
        (2, "accepted", b"second"),
    ]


def test_results_come_as_they_ended_with_small_contents(api, submitter, host, small_pages):
    batch = make_batch(submitter, array="1-4", outputs=["*"])
    for job in reversed(host.take(4)):
        host.finish(job, {"big": noise(BIG), "small": b"text"})

    [last] = api.get(url_of(batch, "results/?after=3&content=true")).json()["results"]

    assert pages(api, url_of(batch, "results/"), "name") == [["4", "3"], ["2", "1"]]
    assert [file["content"] for file in last["files"]] == [None, base64.b64encode(b"text").decode()]


def test_a_file_is_reached_only_through_its_own_batch(api, submitter, outsider, host):
    theirs, mine = make_batch(outsider), make_batch(submitter)
    host.run_all(lambda job: {"stdout": b"secret"})
    settle()
    [result] = client_of(outsider).get(url_of(theirs, "results/")).json()["results"]
    url = result["files"][0]["url"]

    for address in (url, url.replace(url_of(theirs), url_of(mine))):
        assert refusal(api.get(address)) == (404, "not_found")
    assert refusal(api.get(url_of(theirs, "packages/1.zip"))) == (404, "not_found")


QUERIES = {
    "me/": 7,
    "apps/": 3,
    "hosts/": 2,
    "webhooks/": 2,
    "batches/": 8,
    "batches/?shared=true": 8,
    "batches/ID/events/": 3,
    "batches/ID/jobs/?search=1&sort=-runtime": 6,
    "batches/FAILED/failures/": 7,
    "batches/FAILED/trial/": 6,
    "batches/ID/jobs/": 5,
    "batches/ID/results/?content=true": 8,
    "batches/ID/packages/": 3,
}


@pytest.mark.parametrize("size", [1, 6])
def test_a_list_takes_the_same_queries_however_long(api, submitter, host, tmp_path, size):
    failed = make_batch(submitter, command="exit {index}", array="1-9", trial=size)
    host.run_all(lambda job: {"exit_code": int(job.command[1])})
    lab = submitter.groups.create(name="lab")
    batch = make_batch(submitter, array=f"1-{size}", outputs=["o"])
    for number, job in enumerate(host.take(size)):
        host.finish(job, {"o": b"x"})
        batch.refresh_from_db()
        building.build(batch)
        make_app(tmp_path / str(number), f'name = "a{number}"\ncommand = ["true"]')
        make_batch(submitter, app=f"a{number}", files=[("f", b"%d" % number)])
        FakeHost(f"h{number}")
        lab.user_set.add(owner := make_submitter(f"member-{number}"))
        sharing.share(make_batch(owner), lab, full=False, actor=owner)
        submitter.webhooks.create(url=f"http://127.0.0.1/{number}")
    begin_upload(api, 1)

    def queries(route):
        address = route.replace("ID", str(batch.pk)).replace("FAILED", str(failed.pk))
        with CaptureQueriesContext(connection) as captured:
            assert api.get("/api/v1/" + address).status_code == 200
        return len(captured)

    assert {route: queries(route) for route in QUERIES} == QUERIES
