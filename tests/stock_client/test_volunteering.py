"""One volunteer's client, and the policy as it reaches it. The tests follow on from each other."""

import platform
import re
from datetime import datetime

import psutil
import pytest
import requests

from tests.e2e.site import wait_for
from tests.stock_client.flaky_link import FlakyLink

EMAIL, PASSWORD = "Vol+1@Example.org", "correct hörse"
HALVES = {"cores_percent": 50, "time_percent": 50}
NOT_IN_USE = "don't compute while active|Don't compute"
OPEN_THE_SITE = """
from scheduler.site.models import SiteSettings
SiteSettings.load()
SiteSettings.objects.update(open_to_volunteers=True)
"""
# What the client does not find here comes from the site. Other tests keep this machine busy.
EVEN_WHEN_BUSY = """<global_preferences>
<suspend_cpu_usage>0</suspend_cpu_usage><run_on_batteries>1</run_on_batteries>
</global_preferences>
"""

LINUX = "x86_64-pc-linux-gnu" if platform.machine() == "x86_64" else "aarch64-unknown-linux-gnu"
NAP = 'command = ["./nap"]\nfiles = ["nap"]\nreach = "foreign"'
ON_THE_API = """
reach = "foreign"
outputs = ["numbers.txt"]
[platforms.{target}]
command = ["./count", "{count}"]
files = ["count"]
boinc_api = true
"""
COUNT = "#!/bin/sh\nseq $1 > numbers.txt\n: > boinc_finish_called\n"
NUMBERS = 400_000


@pytest.fixture(scope="module")
def sdk(project):
    project.manage("shell", "-c", OPEN_THE_SITE)
    project.add_app("nap", NAP, {"nap": "#!/bin/sh\nsleep 600"})
    with project.client(project.add_user("submitter")) as sdk:
        yield sdk


@pytest.fixture(scope="module")
def naps(sdk):
    return sdk.submit(app="nap", array="1-4")


@pytest.fixture(scope="module")
def link(project):
    with FlakyLink(project.url, break_after=1_000_000) as link:
        yield link


@pytest.fixture(scope="module")
def client(project, link):
    return project.start_client(url=link.url, cpus=4, override=EVEN_WHEN_BUSY)


@pytest.fixture
def set_limits(project, client):
    def post(path, **fields):
        fields["csrfmiddlewaretoken"] = browser.cookies["csrftoken"]
        response = browser.post(project.url + path, fields)
        assert response.history, response.text

    def set_limits(**limits):
        post("/volunteer/limits/", **limits)
        client.update()

    with requests.Session() as browser:
        browser.headers["Connection"] = "close"
        browser.get(f"{project.url}/login/")
        post("/login/", username=EMAIL, password=PASSWORD)
        yield set_limits


def sleepers(client):
    """The status of each job's own process, by its id."""
    jobs = (job for job in client.jobs() if job.info["cmdline"] == ["sleep", "600"])
    return {job.pid: job.info["status"] for job in jobs}


def test_volunteer_joins_by_email_and_gets_jobs_with_their_deadlines(project, client, naps):
    assert "Batchyard" in client.command("--get_project_config", client.url)
    created = client.command("--create_account", client.url, EMAIL, PASSWORD, "Zoë & co")
    key = re.search(r"account key: (\S+)", created)[1]
    assert key in client.command("--lookup_account", client.url, EMAIL, PASSWORD)
    client.attach(key)
    for name, target in (("count", LINUX), ("boxed", f"{LINUX}.virtualbox")):
        project.add_app(name, ON_THE_API.format(target=target, count=NUMBERS), {"count": COUNT})

    wait_for(lambda: len(sleepers(client)) == 4, "a job on each core")

    assert "user_name: Zoë & co" in client.command("--get_project_status")
    [attempt] = naps.job("1")["attempts"]
    [task] = client.state().xpath(f"result[starts-with(name, '{attempt['id']}-')]")
    due = datetime.fromisoformat(attempt["deadline"]).timestamp()
    assert float(task.findtext("report_deadline")) == pytest.approx(due, abs=2)
    assert task.find("report_immediately") is not None


def test_jobs_that_a_reset_lost_are_sent_again(client, naps):
    names, old = client.tasks().keys(), sleepers(client).keys()

    client.command("--project", client.url, "reset")
    client.update()

    wait_for(lambda: len(sleepers(client).keys() - old) == 4, "the jobs to start again")
    assert client.tasks().keys() == names
    assert len(naps.job("1")["attempts"]) == 1


def test_client_obeys_the_limits_from_the_volunteers_page(client, set_limits):
    def statuses():
        return list(sleepers(client).values())

    set_limits(**HALVES, while_in_use="on")

    client.expect("(?i)max CPUs used: 2")
    wait_for(lambda: set(statuses()) == {psutil.STATUS_STOPPED}, "a pause")
    wait_for(lambda: statuses().count(psutil.STATUS_SLEEPING) == 2, "two jobs to go on")
    states = [task["scheduler state"] for task in client.tasks().values()]
    assert states.count("scheduled") == 2

    # Nobody is at this keyboard, so the client's word for it has to do.
    assert not re.search(NOT_IN_USE, client.log)
    set_limits(**HALVES)
    client.expect(NOT_IN_USE)


def test_program_on_boincs_api_resumes_its_upload_and_idleness_is_explained(
    sdk, client, link, naps, set_limits, tmp_path
):
    naps.cancel()
    batch, _boxed = sdk.submit(app="count", array="1-1"), sdk.submit(app="boxed")
    set_limits(cores_percent=100, time_percent=100, while_in_use="on")

    assert batch.wait(timeout=90).ok

    batch.fetch(tmp_path)
    assert (tmp_path / "1" / "numbers.txt").read_text().split() == [
        str(number + 1) for number in range(NUMBERS)
    ]
    first, second = link.offsets
    assert (first, second > 0) == (0, True)
    wait_for(lambda: "need VirtualBox" in client.command("--get_notices"), "the notice")
