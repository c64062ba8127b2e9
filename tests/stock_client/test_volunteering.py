"""A volunteer joins from the stock client, and sets limits that it then obeys."""

import re

import psutil
import requests

from tests.e2e.site import wait_for

EMAIL, PASSWORD = "Vol+1@Example.org", "correct hörse"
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


def post(browser, url, **fields):
    response = browser.post(url, fields | {"csrfmiddlewaretoken": browser.cookies["csrftoken"]})
    assert response.history, response.text
    return response.text


def sleepers(client):
    """The status of each job's own process."""
    return [job.status() for job in client.jobs() if job.cmdline() == ["sleep", "600"]]


def test_volunteer_joins_by_email_and_the_client_obeys_their_limits(project):
    project.manage("shell", "-c", OPEN_THE_SITE)
    project.add_app(
        "nap", 'command = ["./nap"]\nreach = "foreign"', {"nap": "#!/bin/sh\nsleep 600"}
    )
    project.client(project.add_user("submitter")).submit(app="nap", array="1-8")
    client, url = project.start_client(cpus=4, override=EVEN_WHEN_BUSY), f"{project.url}/"

    assert "Batchyard" in client.command("--get_project_config", url)
    created = client.command("--create_account", url, EMAIL, PASSWORD, "Zoë & co")
    key = re.search(r"account key: (\S+)", created)[1]
    assert key in client.command("--lookup_account", url, EMAIL, PASSWORD)
    client.attach(key)
    wait_for(lambda: len(sleepers(client)) == 4, "a job on each core")
    assert "user_name: Zoë & co" in client.command("--get_project_status")

    browser, halves = requests.Session(), {"cores_percent": 50, "time_percent": 50}
    browser.headers["Connection"] = "close"
    browser.get(f"{url}login/")
    post(browser, f"{url}login/", username=EMAIL, password=PASSWORD)
    page = post(browser, f"{url}volunteer/limits/", **halves, while_in_use="on")
    assert key in page
    assert "Your computers" in page
    client.update()

    client.expect("(?i)max CPUs used: 2")
    wait_for(lambda: set(sleepers(client)) == {psutil.STATUS_STOPPED}, "a pause")
    wait_for(lambda: sleepers(client).count(psutil.STATUS_SLEEPING) == 2, "two jobs to go on")
    states = [task["scheduler state"] for task in client.tasks().values()]
    assert states.count("scheduled") == 2

    # Nobody is at this keyboard, so the client's word for it has to do.
    assert not re.search(NOT_IN_USE, client.log)
    post(browser, f"{url}volunteer/limits/", **halves)
    client.update()
    client.expect(NOT_IN_USE)
