"""The CLI and the SDK against the real API, in one process."""

import io
import json
import re
import shlex
from types import SimpleNamespace

import pytest
import requests
from django.test import Client as Browser

import batchyard
from batchyard.cli import main
from batchyard.wire import Outcome
from scheduler.batches.models import Batch
from scheduler.site.models import SiteSettings
from scheduler.submitters import accounts
from tests.factories import make_app, make_batch

pytestmark = pytest.mark.usefixtures("terminal")


class InProcess(requests.adapters.HTTPAdapter):
    def send(self, request, **options):
        body = request.body or b""
        answer = Browser().generic(
            request.method,
            request.path_url,
            body if isinstance(body, bytes) else b"".join(body),
            request.headers.get("Content-Type", ""),
            headers=request.headers,
        )
        response = requests.Response()
        response.status_code, response.raw = answer.status_code, io.BytesIO(answer.getvalue())
        response.url = request.url
        response.headers.update(answer.headers)
        return response


@pytest.fixture
def terminal(submitter, tmp_path, monkeypatch):
    monkeypatch.setattr("batchyard.sdk.connection.HTTPAdapter", InProcess)
    monkeypatch.setenv("BATCHYARD_URL", "http://127.0.0.1:1")
    monkeypatch.setenv("BATCHYARD_TOKEN", accounts.issue_token(submitter, "tests"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capsys):
    def run(line):
        code = main(shlex.split(line))
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run


def listed(run, key="name"):
    return [item[key] for item in json.loads(run.out)["results"]]


def test_waiting_on_a_trial_reports_it_and_says_how_to_go_on(cli, host):
    cli("submit --trial 2 --array 1-100 --output o -- true")
    host.run_all(lambda job: {"outputs": {"o": b"x" * 1000}, "peak_memory_bytes": 5 * 10**7})

    wait, status = cli("wait last"), cli("status last")

    assert wait.code == 1
    for run in (wait, status):
        assert re.search(r"2 +succeeded +1.5s +50 MB +1 kB", run.out)
        assert "all 100 jobs take 2m30s of processor time and write 100 kB" in run.out
        assert "batchyard resume" in run.out
    assert json.loads(cli("trial last --json").out)["remaining"] == 98
    cli("resume last")
    host.run_all(lambda job: {"outputs": {"o": b""}})
    assert cli("wait last").code == 0


def test_the_sdk_gives_a_trials_results_and_then_says_why_it_stops(host):
    batch = batchyard.Client().submit(command="true", array=range(10), trial=2)
    host.run_all()
    results = batch.as_completed()

    assert [next(results).name, next(results).name] == ["0", "1"]
    with pytest.raises(batchyard.PausedItself, match=r"trial of 2 jobs succeeded.*resume\(\)"):
        next(results)
    assert batch.wait_for_trial()["projection"]["cpu_seconds"] == 15


def test_waiting_ends_when_the_first_jobs_all_fail(cli, submitter, host):
    make_batch(submitter, array="1-1000")
    while work := host.take(8):
        host.sync(host.report(job, exit_code=1, stderr=b"ImportError: numpy") for job in work)

    run = cli("wait last")

    assert run.code == 1
    assert "ImportError: numpy" in run.out
    assert "batchyard submit --again" in run.out
    assert "==> stderr <==" in cli(re.search(r"batchyard (logs .*)", run.out)[1]).out


@pytest.mark.parametrize("command", ["wait", "status", "failures"])
def test_a_batch_that_paused_before_any_job_ran_out_of_tries_names_a_log(
    cli, submitter, host, command
):
    make_batch(submitter, array="1-100", outputs=["fit.json"])
    host.run_all(lambda job: {"outcome": Outcome.OUTPUT_MISSING, "stdout": b"wrote fit.txt"})

    line = re.search(r"batchyard (logs .*)", cli(f"{command} last").out)[1]

    assert Batch.objects.get().failed == 0
    assert "wrote fit.txt" in cli(line).out


def test_a_pause_by_hand_is_waited_out(submitter):
    make_batch(submitter, array="1-10", trial=2)

    with pytest.raises(batchyard.WaitTimeout):
        batchyard.Client().batch("last").pause().wait(timeout=0)


def test_the_commands_that_failures_prints_act_on_one_cause(cli, submitter, host):
    make_batch(submitter, command="fit {index}", array="1-5")
    errors = {True: b"MemoryError\n", False: b"KeyError: 'mass'\n"}
    host.run_all(lambda job: {"exit_code": 1, "stderr": errors[job.command[1] in "24"]})

    assert "1 and 2 more: KeyError: 'mass'\n  2 and 1 more: MemoryError" in cli("wait last").out
    printed = cli("failures last").out
    log, jobs, retry = re.findall(r"batchyard (.*)", printed)[3:]

    assert re.findall(r"(\d) jobs:", printed) == ["3", "2"]
    assert "MemoryError" in cli(log).out
    assert listed(cli(f"{jobs} --json")) == ["2", "4"]
    assert "2 waiting, 3 failed" in cli(retry).out
    assert "No failed job has the cause" in cli(retry).err
    assert re.search(r"submitter +Retried 2 jobs", cli("history last").out)


def test_a_retry_can_ask_for_more(cli, submitter, host):
    make_batch(submitter)
    host.run_all(lambda job: {"exit_code": -9})

    assert "with its unit" in cli("retry last --memory 8").err
    cli("retry last --memory 8GB --cpus 2")

    assert [(job.memory_bytes, job.cpus) for job in host.take()] == [(8 * 10**9, 2)]


def test_jobs_are_searched_and_sorted(cli, monkeypatch):
    monkeypatch.setattr("submit_api.views.results.PAGE", 2)
    cli("submit --grid a=2 --grid a=10 --grid a=007 --grid b=x --grid b=y -- echo {a} {b}")

    found = listed(cli("jobs last --search b=y --sort -a --json"), "params")

    assert found == [{"a": a, "b": "y"} for a in ("10", "007", "2")]
    assert cli("jobs last --sort c").code == 1


def test_again_sends_only_the_changes(cli, host, tmp_path):
    for name in ("fit.py", "old.dat"):
        (tmp_path / name).write_text(name)
    cli("submit --file fit.py --file old.dat --param a=1 --param b=2 --array 1-2 -- x {a} {b}")
    for name in ("fit.py", "old.dat"):
        (tmp_path / name).unlink()
    cli("cancel last")

    run = cli("submit --again last --param b=3 --without old.dat --array ''")

    [job] = host.take(9)
    assert run.code == 0
    assert (job.command, [file.name for file in job.files]) == (["x", "1", "3"], ["fit.py"])


def test_again_finds_a_new_file_for_a_file_parameter(tmp_path):
    toml = 'name = "count"\ncommand = ["wc", "{text}"]\n[params.text]\ntype = "file"'
    make_app(tmp_path / "app", toml)
    for name in "ab":
        (tmp_path / name).write_text(name)
    first = batchyard.Client().submit(app="count", params={"text": "a"}, memory="1GB")

    second = first.again(params={"text": "b"})

    assert second.job(1)["command"] == ["wc", "b"]
    assert Batch.objects.get(pk=second.id).memory_bytes == 10**9


def test_a_shared_batch_is_listed_apart_and_is_never_last(cli, submitter, outsider, monkeypatch):
    submitter.groups.create(name="R&D lab").user_set.add(outsider)
    batch = make_batch(submitter, name="fits")

    assert "shared with R&D lab (in full)" in cli("share last 'R&D lab' --full").out
    with monkeypatch.context() as patch:
        patch.setenv("BATCHYARD_TOKEN", accounts.issue_token(outsider, "tests"))
        assert re.search(r"submitter +fits", cli("status --shared").out)
        assert re.search(r"owner +submitter", cli(f"status {batch.pk}").out)
        assert "no batches yet" in cli("cancel last").err
    assert "shared with nobody" in cli("share last 'R&D lab' --stop").out


def test_webhooks_are_added_listed_and_removed(cli, submitter):
    SiteSettings.objects.filter(pk=SiteSettings.load().pk).update(webhook_hosts="127.0.0.1:9")

    assert "batch.finished" in cli("webhook add http://127.0.0.1:9/ --event finished").err
    added = cli("webhook add http://127.0.0.1:9/ --event batch.finished")

    webhook = submitter.webhooks.get()
    assert added.out.splitlines()[-1] == webhook.secret
    assert cli("webhook list").out.endswith("batch.finished\n")
    assert cli(f"webhook remove {webhook.pk}").code == 0
    assert not submitter.webhooks.exists()


def test_a_request_for_quota_shows_until_it_is_answered(cli, submitter):
    cli("quota --request 5TB --why 'A survey'")

    assert submitter.quota_requests.get().why == "A survey"
    assert "You have asked for 5 TB" in cli("quota").out


def test_a_log_is_reached_only_through_its_own_batch(api, submitter, outsider, host):
    theirs, mine = make_batch(outsider), make_batch(submitter)
    host.run_all(lambda job: {"stdout": b"result"})

    def log(batch):
        attempt = batch.jobs.get().accepted_id
        return api.get(f"/api/v1/batches/{mine.pk}/attempts/{attempt}/log/?since=3")

    assert log(mine).json() == {"start": 3, "end": 6, "content": "dWx0", "ended": True}
    assert log(theirs).status_code == 404
