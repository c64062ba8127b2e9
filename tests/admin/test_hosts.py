import msgspec
import pytest
from django.urls import reverse
from django.utils import timezone

from batchyard import wire
from scheduler.batches.waiting import Explainer
from scheduler.errors import Forbidden
from scheduler.hosts import enrolling
from scheduler.hosts.models import Host
from scheduler.regulation.survey import Survey
from tests.admin.doing import act, address, edit, logged, words
from tests.boinc.fake_client import FakeClient
from tests.factories import FakeHost, make_batch, make_submitter


def report_over_http(client, host, reports):
    request = wire.SyncRequest(wire.VERSION, "abc", reports=reports)
    headers = {"Authorization": f"Bearer {host.credential}"}
    body = msgspec.json.encode(request)
    return client.post("/dispatch/v1/sync/", body, "application/json", headers=headers)


def test_a_drained_host_finishes_what_it_has_and_takes_no_more(browser, submitter, host):
    batch = make_batch(submitter, array="1-2")
    [running] = host.take()

    act(browser, "drain", [host.row])
    host.finish(running)
    batch.refresh_from_db()

    assert (batch.succeeded, host.take()) == (1, [])
    assert Explainer().reason(batch)["code"] == "no_host_online"
    assert Survey(timezone.now()).hosts.power == 0
    act(browser, "put_back", [host.row])
    assert len(host.take()) == 1


def test_a_banned_hosts_job_goes_elsewhere_and_its_result_is_refused(browser, submitter, host):
    batch = make_batch(submitter)
    [running] = host.take()

    assert "results are refused" in words(act(browser, "ban", [host.row]))
    assert host.row.takes_work
    act(browser, "ban", [host.row], asked=1)
    answer = report_over_http(browser, host, [host.report(running)])

    assert (answer.status_code, answer.json()["code"]) == (403, "host_banned")
    assert len(FakeHost("lab-2").take()) == 1
    assert batch.jobs.get().tries[0].reason == {"code": "host_banned"}
    assert logged(host.row) == [("admin", {"standing": ["serving", "banned"]})]


def test_a_banned_host_cannot_enrol_again_until_it_is_put_back(browser, host):
    twin, _credential = enrolling.enrol(host.row.token, host.machine)
    act(browser, "ban", [twin], asked=1)
    act(browser, "drain", [twin])
    act(browser, "revoke", [twin])

    with pytest.raises(Forbidden, match="banned"):
        enrolling.enrol(host.row.token, host.machine)
    assert FakeHost("lab-10").row.takes_work
    act(browser, "put_back", [twin])
    assert enrolling.enrol(host.row.token, host.machine)[0].takes_work


def test_the_list_is_filtered_by_state(browser, host):
    act(browser, "drain", [FakeHost("lab-2").row])

    found = {
        state: [
            row.name
            for row in browser.get(address(Host), {"state": state}).context["cl"].result_list
        ]
        for state in ("online", "drained", "banned")
    }

    assert found == {"online": ["lab-1"], "drained": ["lab-2"], "banned": []}


def test_a_host_is_moved_to_another_pool(browser, host):
    edit(browser, host.row, pool="campus")

    assert logged(host.row) == [("admin", {"pool": ["home", "campus"]})]


def test_a_boinc_host_moves_no_nearer_than_its_key(browser, site):
    boinc = FakeClient(pool="campus")
    boinc.call()
    url = reverse("admin:scheduler_host_change", args=[boinc.id])

    assert "less trusted pool" in browser.post(url, {"pool": "home"}).text
    assert boinc.row.pool == "campus"
    for pool in ("foreign", "campus"):
        browser.post(url, {"pool": pool})
        assert boinc.row.pool == pool


def test_a_volunteer_sees_only_their_own_hosts(host, submitter):
    volunteer = make_submitter("volunteer")
    volunteer.approved = False
    own = FakeHost("laptop").row
    volunteer.hosts.add(own)

    assert list(Host.objects.seen_by(volunteer)) == [own]
    assert Host.objects.seen_by(submitter).count() == 2


def test_a_former_admins_token_adds_no_trusted_host(browser):
    former = make_submitter("former", admin=True)
    enrolling.issue_token("home", former)
    machine = wire.Machine(name="late", platform="linux", cpus=1, memory_bytes=1)

    edit(browser, former, is_superuser=None)

    with pytest.raises(Forbidden, match="Only an admin"):
        enrolling.enrol(former.enrolment_tokens.get(), machine)
