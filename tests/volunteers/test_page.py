"""The volunteer's page, and what reaches their hosts from it."""

import pytest
from django.contrib.auth.models import Group

from batchyard import wire
from scheduler.formats import xml
from scheduler.hosts import enrolling
from scheduler.models import App, EnrolmentToken, Host, TrackRecord
from scheduler.volunteers import for_clients, keys
from tests.accounts.conftest import signed_in
from tests.factories import make_app
from tests.pages.reading import words
from tests.volunteers.conftest import lookup

LIMITS = {"cores_percent": 50, "time_percent": 80}


def join(key, name="laptop", **record):
    machine = wire.Machine(name=name, platform="x86_64-pc-linux-gnu", cpus=2, memory_bytes=10**9)
    host, _credential = enrolling.enrol(EnrolmentToken.matching(key).get(), machine)
    Host.objects.filter(pk=host.pk).update(stored_record=record)
    return Host.objects.get(pk=host.pk)


def greeting(host, preferences_time=0):
    return xml.parse(xml.tag("reply", for_clients.greeting(host, preferences_time)).encode())


@pytest.fixture
def browser(volunteer):
    return signed_in(volunteer)


def test_visitor_learns_how_to_join(client, opened):
    text = words(client.get("/volunteer/"))

    assert "http://testserver/" in text
    assert "choose a password" in text
    assert "CPU limits" not in text


def test_key_is_made_on_request_and_replacing_it_ends_the_old(browser):
    assert "bye_" not in browser.get("/volunteer/").text

    page = browser.post("/volunteer/key/", follow=True)
    assert (old := lookup()) in page.text
    assert "no-store" in page["Cache-Control"]

    page = browser.post("/volunteer/key/replace/", follow=True)
    assert old != lookup()
    assert lookup() in page.text
    assert not EnrolmentToken.matching(old).exists()


def test_credit_is_200_a_day_and_outlives_a_host(
    browser, volunteer, submitter, django_assert_num_queries
):
    key = keys.obtain(volunteer)
    host = join(key, "<laptop>", jobs_done=2, work_done=86000)
    TrackRecord.objects.create(host=host, app=App.objects.get(), jobs_done=1, work_done=400)
    join(key, "sold", jobs_done=4, work_done=43200).revoke()
    join(key, "new")
    join(keys.obtain(submitter), "theirs", jobs_done=1, work_done=1000)

    with django_assert_num_queries(1):
        reply = greeting(host)
    text = words(browser.get("/volunteer/"))

    credits = [xml.number_of(reply, f"{whose}_total_credit") for whose in ("host", "user")]
    assert (xml.text_of(reply, "user_name"), credits) == ("vol", [200, 300])
    assert "<laptop> online 3 200.00" in text
    assert "have lent 7 300.00" in text
    assert "sold" not in text


def test_sites_own_host_has_only_its_own_credit(host):
    assert [part.tag for part in greeting(host.row)] == ["host_total_credit"]


def test_limits_are_sent_only_when_the_owner_has_set_newer_ones(browser, volunteer):
    host = join(keys.obtain(volunteer))
    browser.post("/volunteer/work/", {"min_slack_seconds": "1h"})
    assert greeting(host, -1).find("global_preferences") is None

    browser.post("/volunteer/limits/", LIMITS)
    sent = greeting(host).find("global_preferences")
    names = ("max_ncpus_pct", "cpu_usage_limit", "run_if_user_active")
    assert [xml.number_of(sent, name) for name in names] == [50, 80, 0]
    held = xml.number_of(sent, "mod_time")
    assert greeting(host, held).find("global_preferences") is None

    browser.post("/volunteer/limits/", LIMITS | {"while_in_use": "on"})
    assert xml.flag_of(greeting(host, held), "global_preferences/run_if_user_active")


@pytest.mark.parametrize("typed", [0, 101, "half", ""])
def test_limit_must_be_a_percentage(browser, volunteer, typed):
    page = browser.post("/volunteer/limits/", LIMITS | {"time_percent": typed})

    assert list(page.context["limits"].errors) == ["time_percent"]
    assert greeting(join(keys.obtain(volunteer))).find("global_preferences") is None


def test_choice_of_work_reaches_foreign_hosts_old_and_new(admin, submitter, tmp_path):
    app = make_app(tmp_path, 'name = "fold"\ncommand = ["true"]')
    key, home_token = keys.obtain(admin), enrolling.issue_token("home", admin)
    join(key, "old"), join(home_token, "old at home"), join(keys.obtain(submitter), "theirs")

    wanted = {"only_apps": [app.pk], "only_submitters": "submitter", "min_slack_seconds": "1h"}
    page = signed_in(admin).post("/volunteer/work/", wanted, follow=True)
    join(key, "new"), join(home_token, "new at home")

    limited = Host.objects.exclude(min_slack_seconds=0).order_by("name")
    assert list(limited.values_list("name", *wanted)) == [
        (name, [app.pk], [submitter.pk], 3600) for name in ("new", "old")
    ]
    assert 'value="1h"' in page.text


def test_a_groups_app_is_offered_only_if_it_is_open_to_volunteers(browser, tmp_path):
    group = Group.objects.create(name="lab")
    for reach in ("campus", "foreign"):
        manifest = f'name = "{reach}-app"\ncommand = ["true"]\nreach = "{reach}"'
        make_app(tmp_path / reach, manifest).groups.add(group)

    text = words(browser.get("/volunteer/"))

    assert "foreign-app" in text
    assert "campus-app" not in text
    assert "own commands" not in text  # No host of theirs would run them.
