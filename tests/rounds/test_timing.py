"""Where an open batch's time went, and its forecast: in the API and on the page."""

import pytest
from django.utils import timezone

from scheduler.batches import control, deleting
from scheduler.database.instances import new
from scheduler.database.writing import insert_all
from scheduler.models import Regulation, Round, Timesheet
from scheduler.policy.round_times import Spent
from scheduler.regulation import passes
from scheduler.rounds import closing
from scheduler.timing import keeping
from scheduler.timing.report import Report
from tests.factories import FakeHost, make_batch, settle
from tests.pages.reading import queries, words
from tests.rounds.timed import add, at, backdate, steadily, work


@pytest.fixture
def batch(submitter):
    return backdate(make_batch(submitter, open=True), 40)


@pytest.fixture
def browser(client, submitter):
    client.force_login(submitter)
    return client


def route(batch, rest=""):
    return f"/api/v1/batches/{batch.pk}/{rest}"


def parts(spent):
    return [round(spent[f"{name}_seconds"], 3) for name in ("script", "slowest", "overhead")]


def eta(batch, seconds):
    """After a pass of the regulator at that time, in seconds from the batch's start."""
    passes.run(at(batch, seconds))
    batch.refresh_from_db()
    return batch.eta and (batch.eta - at(batch, 0)).total_seconds()


@pytest.mark.parametrize("stored", [False, True])
def test_round_is_shared_out_to_the_script_the_slowest_host_and_the_rest(api, submitter, stored):
    batch = backdate(make_batch(submitter, open=True, adaptive=False), 40)
    narrow, wide = FakeHost("narrow", cpus=1), FakeHost("wide", cpus=3)
    add(batch, 3, items=10, groups=5)
    work(batch, narrow, 3, 7, 4)
    work(batch, wide, 3, 10, 6, jobs=3)
    work(batch, narrow, 8, 12, 4)
    add(batch, 20)
    if stored:
        keeping.store_all()

    timing = api.get(route(batch, "timing/")).json()
    ended, under_way = api.get(route(batch, "timing/rounds/")).json()["results"]

    assert parts(timing["spent"]) == parts(ended["spent"]) == [3, 8, 1]
    assert (timing["rounds"], timing["rounds_ended"]) == (2, 1)
    assert (ended["slowest_host"], ended["items"], ended["jobs"]) == ("narrow", 10, 5)
    assert under_way["spent"] is under_way["ended_at"] is None
    assert [(h["name"], h["items"], h["share"]) for h in timing["hosts"]] == [
        ("wide", 6, 0.6),
        ("narrow", 4, 0.4),
    ]
    assert Timesheet.objects.exists() == stored


def test_rounds_that_overlap_add_up_to_the_time_that_passed(batch, host):
    add(batch, 1)
    [long] = host.take(now=at(batch, 1))
    add(batch, 4)
    work(batch, host, 4, 9, 5)
    keeping.store_all()
    host.finish(long, elapsed_seconds=19, now=at(batch, 20))

    assert Report(batch, at(batch, 20)).spent == Spent(script=1, slowest=16, overhead=3)


def test_run_time_that_a_host_cannot_have_taken_is_cut_down(batch, host):
    add(batch, 1)
    work(batch, host, 1, 5, 1e300)

    assert Report(batch, at(batch, 5)).spent == Spent(1, 4, 0)


def test_more_rounds_than_are_timed_at_once_are_each_counted_once(batch, host, monkeypatch):
    monkeypatch.setattr(keeping, "AT_ONCE", 2)
    steadily(batch, host, 3)

    keeping.store_all()
    keeping.store_all()

    assert Timesheet.objects.get().totals.spent == Spent(6, 21, 3)


def test_cancelled_round_ends_with_its_batch_and_deleting_leaves_nothing(batch, submitter):
    add(batch, 1)
    control.cancel(batch, actor=submitter)
    keeping.store_all()
    assert Round.objects.get().ended_at == batch.finished_at

    deleting.delete(batch)
    settle()

    assert not Timesheet.objects.exists()


def test_eta_is_the_models_once_the_script_has_said_how_many_rounds(api, batch, host):
    steadily(batch, host, 3)
    add(batch, 32, items=14)
    assert eta(batch, 33) is None
    assert api.get(route(batch)).json()["forecast"] is None

    api.post(route(batch, "timing/"), {"rounds": 50}, format="json")
    assert eta(batch, 33) == pytest.approx(500, abs=0.01)

    api.post(route(batch, "timing/"), {"rounds": 3}, format="json")
    assert eta(batch, 33) is None


def test_forecast_follows_a_host_that_joins_before_a_round_shows_it(submitter):
    batch = backdate(make_batch(submitter, open=True, adaptive=False), 40)
    host = FakeHost(cpus=1)
    for start in (0, 10):
        add(batch, start + 2, items=2, groups=2)
        work(batch, host, start + 2, start + 6, 4)
        work(batch, host, start + 6, start + 10, 4)
    alone = Report(batch, at(batch, 20), rounds=12).forecast

    FakeHost("lab-2", cpus=1).sync(now=at(batch, 20))

    assert alone.total_seconds == pytest.approx(20 + 10 * (2 + 8))
    assert Report(batch, at(batch, 20), 12).forecast.total_seconds == pytest.approx(20 + 10 * 6)


def test_paused_batch_has_no_eta_and_rounds_teach_the_regulator_nothing(submitter, host):
    batch = backdate(make_batch(submitter, open=True, rounds=9), 40)
    steadily(batch, host, 2)
    add(batch, 22, items=14)
    assert eta(batch, 22) == pytest.approx(90, abs=0.01)
    control.pause(batch, actor=submitter)
    assert eta(batch, 23) is None

    control.resume(batch, actor=submitter)
    passes.run(at(batch, 24))
    work(batch, host, 24, 31, 7)
    closing.close(batch, actor=submitter)
    passes.run(timezone.now())

    assert Regulation.load().misses == []


@pytest.mark.parametrize("rounds", [0, -1, 10**7, "many", 1.5])
def test_senseless_number_of_rounds_is_refused(api, batch, rounds):
    assert api.get(route(batch, "timing/"), {"rounds": rounds}).status_code == 400
    assert api.post(route(batch, "timing/"), {"rounds": rounds}, format="json").status_code == 400


def test_only_an_open_batch_can_expect_rounds(api, submitter):
    refused = api.post("/api/v1/batches/", {"command": ["true"], "rounds": 5}, format="json")
    late = api.post(route(make_batch(submitter), "timing/"), {"rounds": 5}, format="json")

    assert "“rounds” is for an open batch" in refused.json()["detail"]
    assert late.json()["code"] == "not_open"


def test_page_shows_the_rounds_and_where_the_time_went(browser, batch, host):
    assert "Its script has not added a round yet" in words(browser.get(batch.get_absolute_url()))
    steadily(batch, host, 3)
    add(batch, 32)
    passes.run(at(batch, 32))

    page = browser.get(batch.get_absolute_url())

    assert 'id="open"' in page.text
    assert "4 rounds Each further round should take about 10 s." in words(page)
    assert "The script 6.00 s 20% The slowest host 21 s 70% Waiting and" in words(page)
    assert "4 1 1 under way 3 14 1 2.00 s lab-1 7.00 s 1.00 s" in words(page)
    assert "lab-1 0.50 s 42 100%" in words(page)
    assert "Should end" not in words(page)
    assert page.context["batch"].deadline  # It moves on by itself, so it would only alarm.
    assert 'id="deadline"' not in page.text


def test_page_costs_the_same_after_ten_thousand_rounds(browser, batch, host):
    steadily(batch, host, 2)
    keeping.store_all()
    address = batch.get_absolute_url()
    few = queries(browser, address)
    like = batch.rounds.values("first", "jobs", "sizes", "ended_at", "stored_times").last()
    insert_all([new(Round, batch=batch, number=number, **like) for number in range(3, 10_001)])

    assert queries(browser, address) == few
    assert "10,000 rounds" in words(page := browser.get(address))
    assert page.text.count("<rect") < 150
    batch.rounds.filter(number__gt=2).delete()  # They have no jobs of their own.


def test_close_button_asks_first(browser, batch, host):
    steadily(batch, host, 1)
    address = f"{batch.get_absolute_url()}close/"
    assert address in browser.get(batch.get_absolute_url()).text
    assert "can never add another round" in words(browser.get(address))

    page = browser.post(address, follow=True)

    assert "finished" in words(page)
    assert address not in page.text
    assert 'id="open"' not in page.text


def test_rounds_that_are_stored_during_a_reading_are_counted_once(batch, host, monkeypatch):
    steadily(batch, host, 3)
    with_unsaved = keeping._with_unsaved

    def after_the_regulator(*arguments):
        monkeypatch.setattr(keeping, "_with_unsaved", with_unsaved)
        keeping.store_all()
        return with_unsaved(*arguments)

    monkeypatch.setattr(keeping, "_with_unsaved", after_the_regulator)

    assert Report(batch, at(batch, 30)).rounds_ended == 3
