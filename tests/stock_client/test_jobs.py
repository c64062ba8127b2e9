"""One stock client and its work. It calls only every few seconds, so the tests share it."""

import html
import re

import pytest
import requests

from scheduler.boinc.results import ABORTED_BY_PROJECT
from tests.e2e.site import wait_for

CPUS = 21  # So that the first jobs take one call.
APP = """
command = ["./work.sh", "{index}", "{gate}"]
files = ["work.sh"]
outputs = ["out.txt"]
[params.gate]
type = "text"
default = "/"
"""
WORK = r"""#!/bin/sh
if [ "$1" = 666 ]; then
    printf 'caf\303\251 \033[31m<b>no & good ]]>\n</stderr_out>\n</result>\n\377\n' >&2
    exit 3
fi
until [ -e "$2" ]; do sleep 0.5; done
echo "$(($1 * $1)) $(cat word.txt)" > out.txt
"""


@pytest.fixture(scope="module")
def sdk(project):
    project.add_app("square", APP, {"work.sh": WORK})
    with project.client(project.add_user("submitter")) as sdk:
        yield sdk


@pytest.fixture(scope="module")
def client(project):
    return project.start_client(project.account_key(), cpus=CPUS)


@pytest.fixture
def submit(client, sdk, tmp_path):
    """With a ``gate``, jobs run until that file exists."""
    (word := tmp_path / "word.txt").write_text("squared")

    def submit(array, gate="/"):
        # The client is so slow to report that an agent's copies could win all its jobs.
        keys = {"files": [word], "params": {"gate": str(gate)}, "copies": False}
        return sdk.submit(app="square", array=array, **keys)

    return submit


def assert_squares(batch, numbers, folder):
    assert batch.wait(timeout=120).ok
    batch.fetch(folder)
    found = {int(path.parent.name): path.read_text() for path in folder.glob("*/out.txt")}
    assert found == {number: f"{number**2} squared\n" for number in numbers}


def working(client, gate):
    return [job for job in client.jobs() if str(gate) in (job.info["cmdline"] or ())]


def page(project, path):
    with requests.Session() as browser:
        form = {"username": "submitter", "password": project.passwords["submitter"]}
        shown = browser.get(project.url + path)
        form["csrfmiddlewaretoken"] = re.search(r'middlewaretoken" value="(\w+)', shown.text)[1]
        return browser.post(shown.url, form).text


def test_twenty_jobs_succeed_beside_one_whose_stderr_shows_on_its_page(
    project, submit, sdk, tmp_path
):
    failing, batch = submit("666-666"), submit("1-20")

    assert_squares(batch, range(1, 21), tmp_path)

    wait_for(lambda: 3 in [a["exit_code"] for a in failing.job("666")["attempts"]], "the failure")
    shown = page(project, f"/batches/{failing.id}/jobs/0/?attempt=1")
    assert "café" in shown
    assert html.escape("<b>no & good ]]>\n</stderr_out>\n</result>") in shown
    [host] = sdk.hosts()
    assert (host["client"], host["cpus"], host["online"]) == ("boinc", CPUS, True)
    failing.cancel()


def test_job_gets_more_time_and_outlives_a_restart_of_the_client(sdk, client, submit, tmp_path):
    batch = submit("7-7", gate := tmp_path / "gate")
    wait_for(lambda: working(client, gate), "the job to start")
    [attempt] = batch.job("7")["attempts"]

    def deadline():
        [task] = (t for name, t in client.tasks().items() if name.startswith(f"{attempt['id']}-"))
        return task["report deadline"]

    before = deadline()
    batch.extend("2d")
    wait_for(lambda: deadline() != before, "the deadline to move")
    client.quit()
    assert not client.jobs()
    gate.touch()
    client.start()

    assert_squares(batch, [7], tmp_path)
    assert (len(batch.job("7")["attempts"]), len(sdk.hosts())) == (1, 1)


def test_agent_and_client_serve_one_batch_and_a_cancel_stops_the_next(
    project, client, submit, tmp_path
):
    client.command("--project", client.url, "nomorework")  # Or it might take the whole batch.
    project.start_agent(2)
    batch = submit("1-6", gate := tmp_path / "gate")
    wait_for(lambda: batch.refresh().counts["running"], "the agent's jobs to start")
    cancelled = submit("1-6", never := tmp_path / "never")
    client.command("--project", client.url, "allowmorework")
    wait_for(lambda: working(client, gate) and working(client, never), "the client's to start")

    gate.touch()
    cancelled.cancel()

    assert_squares(batch, range(1, 7), tmp_path)
    assert len({job["host"] for job in batch.jobs()}) == 2
    wait_for(lambda: not client.jobs(), "the cancelled jobs to stop")
    ids = {str(a["id"]) for job in range(1, 7) for a in cancelled.job(str(job))["attempts"]}

    def aborted():
        names = client.state().xpath(f"result[exit_status={ABORTED_BY_PROJECT}]/name/text()")
        return ids.intersection(name.partition("-")[0] for name in names)

    wait_for(aborted, "the client to record the abort")
