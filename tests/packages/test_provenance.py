import json

import pytest
from django.contrib.auth.models import Group

from scheduler.batches import control, deleting, jobs, sharing
from scheduler.batches.models import Batch
from scheduler.errors import Conflict, NotFound
from scheduler.packages import provenance
from tests.api.calls import client_of, download, sha256, url_of
from tests.datasets.making import make_dataset
from tests.environments import steps as environments
from tests.factories import FakeHost, make_app, make_batch, settle
from tests.steps.helpers import leaving, make_step


def exported(api, batch):
    return json.loads(download(api, url_of(batch, "provenance.json")))


def file(name, content):
    return {"name": name, "sha256": sha256(content), "size": len(content), "executable": False}


def test_it_has_what_was_asked_for_and_what_came_of_each_job(api, submitter, host):
    listed = [{"name": name, "params": {"x": name}, "files": [("in", b"own")]} for name in "ba"]
    keys = {"command": ["fit", "{x}", "{y}"], "params": {"y": 1.5}, "outputs": ["{x}.out"]}
    needs = {"memory": "1GB", "time_limit": "1h", "require": "host.cpus > 1", "warm": True}
    batch = make_batch(submitter, jobs=listed, files=[("lib/m", b"model")], **keys, **needs)
    host.run_all(
        lambda job: (
            {"exit_code": 3} if job.job == "a" else {"outputs": {"b.out": b"B"}, "stdout": b"hi"}
        )
    )

    record = exported(api, batch)

    assert (record["format"], record["app"], record["batch"]["state"]) == (1, None, "finished")
    assert {key: record[key] for key in keys} == keys
    assert record["files"] == [file("lib/m", b"model")]
    assert record["needs"] == needs | {
        "cpus": 1,
        "memory": 10**9,
        "time_limit": 3600,
        "reach": "home",
    }
    good, bad = record["jobs"]
    assert good == {
        "name": "b",
        "params": {"x": "b", "y": 1.5},
        "command": ["fit", "b", "1.5"],
        "needs": None,
        "inputs": [file("in", b"own")],
        "state": "succeeded",
        "host": "lab-1",
        "platform": "x86_64-pc-linux-gnu",
        "program": "*",
        "exit_code": 0,
        "outputs": [file("b.out", b"B")],
        "stdout_sha256": sha256(b"hi"),
    }
    assert (bad["state"], bad["exit_code"], bad["outputs"]) == ("failed", 3, [])


def test_it_names_the_version_of_the_app_that_the_batch_ran(api, submitter, host, tmp_path):
    toml = 'name = "solver"\ncommand = ["sh", "run"]\nfiles = ["run"]\n'
    make_app(tmp_path, toml, run="first")
    batch = make_batch(submitter, app="solver")
    host.run_all()
    make_app(tmp_path, toml, run="second")

    record = exported(api, batch)

    app, program = record["app"], {"command": ["sh", "run"], "files": [file("run", b"first")]}
    assert (app["name"], app["version"], app["programs"]) == ("solver", 1, {"*": program})
    assert app["files"] == [file("app.toml", toml.encode()), file("run", b"first")]
    assert (record["command"], record["jobs"][0]["command"]) == (None, ["sh", "run"])


def test_it_has_the_versions_of_packages_and_datasets(api, submitter):
    digest = make_dataset(submitter).latest.sha256
    batch = environments.with_env(submitter, datasets=["db"])
    make_dataset(submitter, files={"newer": b"x"})
    host = FakeHost(keeps=[*environments.Kind, "dataset"], cache_bytes=10**9)
    [work] = host.take()
    environments.build(host, work, numpy="2.1.3")
    host.finish(work)

    record = exported(api, batch)

    assert [(each["full_name"], each["digest"]) for each in record["datasets"]] == [
        ("db@1", digest)
    ]
    [lock] = record["environment"]["locks"]
    assert [(each["name"], each["version"]) for each in lock["packages"]] == [("numpy", "2.1.3")]
    assert record["files"] == [file(record["needs"]["env"], b"numpy\n")]


def test_it_has_the_steps_that_the_reader_may_see(api, submitter, outsider, host):
    first = make_batch(submitter, name="search", array="1-2", outputs=["out.txt"])
    host.run_all(leaving())
    second = make_step(submitter, "from", first, name="filter", outputs=["kept"])
    host.run_all(leaving("kept"))
    last = make_step(submitter, "gather", second)
    host.run_all()
    make_step(submitter, "after", last)
    (group := Group.objects.create(name="lab")).user_set.add(submitter, outsider)
    sharing.share(last, group, full=False, actor=submitter)

    own, shared = exported(api, last), exported(client_of(outsider), last)

    assert own["steps"] == [
        {"batch": first.pk, "name": "search", "then": "from"},
        {"batch": second.pk, "name": "filter", "then": "gather"},
    ]
    assert shared["steps"] == [{"batch": second.pk, "name": None, "then": "gather"}]
    assert own["jobs"][0]["inputs"] == [file("1/kept", b"1"), file("2/kept", b"2")]


def test_it_is_refused_until_the_batch_has_ended(api, submitter, client):
    batch = make_batch(submitter)
    client.force_login(submitter)

    response = api.get(url_of(batch, "provenance.json"))
    page = client.get(f"/batches/{batch.pk}/provenance.json", follow=True)

    assert (response.status_code, response.json()["code"]) == (409, "not_ended")
    assert response.json()["detail"] in page.text
    assert "provenance.json" not in page.text


def test_its_page_links_to_the_same_bytes_with_a_line_for_each_job(api, submitter, client):
    batch = make_batch(submitter, array="1-1200")
    control.cancel(batch, actor=submitter)
    client.force_login(submitter)
    address = f"/batches/{batch.pk}/provenance.json"

    data = download(api, url_of(batch, "provenance.json"))

    assert address in client.get(batch.get_absolute_url()).text
    assert client.get(address).getvalue() == data
    lines = [json.loads(line.rstrip(b",")) for line in data.splitlines()[-1202:-2]]
    assert [(job["name"], job["state"]) for job in lines] == [
        (str(n), "cancelled") for n in range(1, 1201)
    ]


@pytest.fixture
def begun(submitter, host, monkeypatch):
    """The export of a batch with a failed job, of which the first piece has been read."""
    monkeypatch.setattr(provenance, "_PIECE_BYTES", 1)
    monkeypatch.setattr(jobs, "CHUNK", 2)
    batch = make_batch(submitter, array="1-5")
    host.run_all(leaving(failing=["5"]))
    batch.refresh_from_db()
    next(stream := provenance.chunks(batch, submitter))
    return stream


def test_a_retry_breaks_off_a_download(begun, submitter):

    control.retry(Batch.objects.get(), actor=submitter)

    with pytest.raises(Conflict):
        list(begun)


def test_deleting_breaks_off_a_download(begun):

    deleting.delete(Batch.objects.get())
    settle()

    with pytest.raises(NotFound):
        list(begun)
