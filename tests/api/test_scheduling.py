from datetime import datetime, timedelta

import pytest
from django.utils import timezone

from scheduler.regulation import passes
from tests.api.calls import BATCHES, post_form, refusal, submit, url_of
from tests.factories import FakeHost, make_batch


def regulate():
    passes.run(timezone.now())


def deadline_in(response):
    return datetime.fromisoformat(response.json()["deadline"])


def test_a_batch_has_a_forecast_with_a_range_until_it_ends(api, submitter, host):
    batch = make_batch(submitter, array="1-20", runtime="10m")
    regulate()
    during = api.get(url_of(batch)).json()
    host.run_all()
    after = api.get(url_of(batch)).json()

    forecast = during["forecast"]
    assert forecast["soonest"] < forecast["likely"] == during["eta"] < forecast["latest"]
    assert forecast["basis"] == "runtime"
    assert (after["forecast"], after["eta"], after["deadline"]) == (None, None, None)


def test_a_preview_forecasts_only_what_some_host_can_run(api, host):
    def forecast(**keys):
        body = {"command": ["true"]} | keys
        return api.post(f"{BATCHES}preview/", body, format="json").json()["forecast"]

    assert forecast()["basis"] == "assumed"
    assert forecast(cpus=999) is None


def test_priority_and_copies_are_taken_as_json_and_as_a_form(api):
    answers = [
        submit(api, priority=-3, copies=False).json(),
        post_form(api, "command=true", "priority=-3", "copies=false").json(),
    ]

    assert [(batch["priority"], batch["copies"]) for batch in answers] == [(-3, False)] * 2


@pytest.mark.parametrize("kind", ["json", "multipart"])
def test_extending_moves_the_deadline_of_the_batch_and_its_attempts(api, submitter, host, kind):
    batch = make_batch(submitter)
    regulate()
    host.take()
    before = deadline_in(api.get(url_of(batch)))

    answer = api.post(url_of(batch, "extend/"), {"by": "2d"}, format=kind)

    assert deadline_in(answer) == before + timedelta(days=2)
    [attempt] = api.get(url_of(batch, "jobs/1/")).json()["attempts"]
    assert datetime.fromisoformat(attempt["deadline"]) > timezone.now() + timedelta(days=2)
    assert (attempt["progress"], attempt["is_copy"]) == (None, False)


@pytest.mark.parametrize(
    ("route", "body"),
    [
        *(("extend/", body) for body in ({}, {"by": "soon"}, {"by": "-1d"}, {"by": "999w"}, [])),
        *(("priority/", {"priority": value}) for value in (None, "high", 1.5, 10**12)),
    ],
)
def test_a_bad_extension_or_priority_is_refused(api, submitter, route, body):
    answer = api.post(url_of(make_batch(submitter), route), body, format="json")

    assert refusal(answer) == (400, "invalid")


def test_a_finished_batch_cannot_be_extended(api, submitter, host):
    batch = make_batch(submitter)
    host.run_all()

    assert refusal(api.post(url_of(batch, "extend/"), {"by": "1h"})) == (409, "wrong_state")


def test_a_higher_priority_goes_first(api, submitter, host):
    make_batch(submitter)
    later = make_batch(submitter)

    answer = api.post(url_of(later, "priority/"), {"priority": 5}, format="json")

    assert answer.json()["priority"] == 5
    assert host.take()[0].batch == later.pk


def test_why_names_who_is_ahead_but_not_their_batches(api, submitter, outsider, host):
    make_batch(outsider, name="secret", array="1-3")
    first = make_batch(submitter, name="mine", array="1-500", priority=1)
    batch = make_batch(submitter, array="1-500")
    regulate()

    answer = api.get(url_of(batch, "why/"), {"job": "4"})

    why = answer.json()
    assert why["ahead"] == [{"submitter": "outsider", "batches": 1, "jobs": 3}]
    assert why["own_batches_ahead"] == [{"id": first.pk, "name": "mine", "priority": 1}]
    assert (why["reason_code"], why["job_reason_code"]) == ("own_batch_ahead", "jobs_ahead")
    assert "secret" not in answer.text


def test_why_counts_hosts_by_the_need_that_fails(api, submitter, host):
    FakeHost("far", pool="foreign")

    why = api.get(url_of(make_batch(submitter, cpus=64), "why/")).json()

    assert why["reason_code"] == "no_host_with_cpus"
    assert why["hosts"] == {"fit": 0, "cpus": 1, "reach": 1}


def test_why_of_an_unknown_job_is_not_found(api, submitter):
    answer = api.get(url_of(make_batch(submitter), "why/"), {"job": "nobody"})

    assert refusal(answer) == (404, "not_found")


def test_share_gives_work_in_core_hours(api, submitter):
    submitter.share_samples.create(period=timezone.now(), entitled=7200, received=3600)

    share = api.get("/api/v1/me/share/", {"span": "3h"}).json()

    assert (share["entitled_core_hours"], share["received_core_hours"]) == (2, 1)
    assert len(share["steps"]) * share["step_seconds"] == 3 * 3600
    assert share["pool_fraction"] is None


def test_share_is_a_fraction_among_those_who_have_work(api, submitter, outsider, admin, host):
    make_batch(submitter)
    make_batch(outsider)
    regulate()

    assert api.get("/api/v1/me/share/").json()["pool_fraction"] == 0.5


def test_hosts_come_with_what_was_learned_of_them(api, host):
    type(host.row).objects.update(stored_record={"speed": 2.5, "reliability": 0.9})

    [row] = api.get("/api/v1/hosts/").json()["results"]

    assert (row["speed"], row["availability"], row["reliability"]) == (2.5, 1, 0.9)
