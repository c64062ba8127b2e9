"""What a batch's page makes of its jobs: the table, the charts, the failures and the trial."""

import html
import re
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from portal.charts.axes import Times
from portal.charts.batches import histogram
from scheduler.batches import scanning, timeline
from tests.factories import make_batch
from tests.pages.reading import words

ERRORS = [b"MemoryError", b"ValueError: bad alpha", b"KeyError: 'beta'"]


def page(browser, batch, **query):
    return browser.get(batch.get_absolute_url(), query)


def listed(response):
    return [job.name for job, _values in response.context["jobs"].rows]


def test_300_failures_of_3_causes_are_3_groups(browser, submitter, host):
    batch = make_batch(submitter, array="1-301")
    host.finish(host.take()[0])
    host.run_all(lambda work: {"exit_code": 1, "stderr": b"loading\n" + ERRORS[int(work.job) % 3]})

    response = page(browser, batch)

    assert [group.count for group, _log in response.context["failures"]] == [100, 100, 100]
    assert words(response).count("Hosts: lab-1") == 3
    assert "Sample log loading MemoryError" in words(response)

    cause = response.context["failures"][0][0].cause
    assert listed(page(browser, batch, cause=cause))[:3] == ["2", "5", "8"]
    retried = browser.post(f"/batches/{batch.pk}/retry/", {"cause": cause}, follow=True)
    assert "100 jobs will run again" in words(retried)


def test_a_cause_is_retried_with_more_memory_once_that_is_well_written(browser, submitter, host):
    batch = make_batch(submitter, array="1-3")
    host.run_all(lambda work: {"exit_code": 1, "stderr": ERRORS[int(work.job) % 3]})
    path = f"/batches/{batch.pk}/retry/"
    asked = {"cause": batch.jobs.get(name="3").cause, "memory": "8", "cpus": ""}

    refused = browser.post(path, asked)
    retried = browser.post(path, asked | {"memory": "8GB"}, follow=True)

    assert "Write the memory with its unit" in words(refused)
    assert f'value="{asked["cause"]}" checked' in refused.text
    assert "1 job will run again" in words(retried)
    assert "Memory for each job was set to 8 GB" in words(retried)
    assert [(work.job, work.memory_bytes) for work in host.take(3)] == [("3", 8 * 10**9)]
    assert f"batchyard retry {batch.pk} --cpus 2" in words(browser.get(path, {"cpus": 2}))


def test_retrying_says_when_it_resumes_the_batch(browser, submitter, host):
    batch = make_batch(submitter, array="1-100")
    host.run_all(lambda work: {"exit_code": 1})

    text = words(browser.post(f"/batches/{batch.pk}/retry/", follow=True))

    assert "The rest of the batch goes on too" in text
    assert "0 jobs will run again" not in text


def test_parameters_are_columns_to_search_and_sort(browser, submitter):
    batch = make_batch(submitter, grid={"alpha": [0.1, 0.2], "size": [10, 9]})

    response = page(browser, batch, q="alpha=0.10", sort="params.size")

    assert "2 waiting 0.1 9 1 waiting 0.1 10" in words(response)
    assert 'aria-sort="ascending"' in response.text


def test_a_column_beyond_the_first_few_shows_once_it_is_asked_for(browser, submitter):
    batch = make_batch(submitter, jobs=[{"params": {f"p{n}": f"v{n}" for n in range(10)}}])

    assert "2 more parameters are not shown" in words(page(browser, batch))
    assert "v7 v9" in words(page(browser, batch, sort="p9"))


def test_a_mistyped_parameter_is_explained_and_stays_in_the_box(browser, submitter):
    response = page(browser, make_batch(submitter, grid={"alpha": [1]}), q="alhpa=1")

    assert "Use one of these: alpha" in words(response)
    assert 'value="alhpa=1"' in response.text


def test_a_partial_answer_says_so_and_offers_the_rest(browser, submitter, monkeypatch):
    monkeypatch.setattr(scanning, "JOBS", 50)
    batch = make_batch(submitter, grid={"x": list(range(200))})

    assert "may match. Job 177 Search further" in words(page(browser, batch, q="177"))
    assert "only jobs 1 to 25 of 200" in words(page(browser, batch, sort="runtime"))


def test_a_trial_reports_and_lets_the_rest_run(browser, submitter, host):
    batch = make_batch(submitter, array="1-1000", outputs=["a"], trial=3)
    host.run_all(lambda work: {"outputs": {"a": b"x" * 2000}, "peak_memory_bytes": 50_000_000})

    text = words(page(browser, batch))

    assert "Run the rest Change and submit again" in text
    assert "1,000 jobs would take CPU time 25 min" in text
    assert "up to 50 MB for each job Output size 2 MB" in text
    browser.post(f"/batches/{batch.pk}/resume/")
    assert "Run the rest" not in words(page(browser, batch))


def test_a_batch_that_paused_itself_says_why_first(browser, submitter, host):
    batch = make_batch(submitter, array="1-1000")
    host.run_all(lambda work: {"exit_code": 1, "stderr": b"ImportError: no numpy"})

    before_the_tally = words(page(browser, batch)).partition("jobs succeeded")[0]

    assert "first jobs all failed" in before_the_tally
    assert "ImportError: no numpy" in before_the_tally


def test_the_failing_log_is_one_click_from_a_batch_that_paused_itself(browser, submitter, host):
    batch = make_batch(submitter, jobs=[{"name": f"a&b #{n}"} for n in range(100)])
    first = host.take(12)
    host.sync(host.report(work, exit_code=-9, stdout=b"loading the genome") for work in first[:9])
    again = host.take(9)
    host.sync(host.report(work, exit_code=-9) for work in [*first[9:], *again[1:]])

    response = page(browser, batch)
    link = re.search(r'id="failing-job"[^>]* href="(.*?)"', response.text)[1]

    assert not response.context["failures"]
    assert "loading the genome" in words(browser.get(html.unescape(link), follow=True))


@pytest.mark.parametrize(("sample", "says_so"), [(512, False), (4, True)])
def test_charts_have_words_and_own_up_to_a_sample(
    browser, submitter, host, monkeypatch, sample, says_so
):
    monkeypatch.setattr(timeline, "SAMPLE", sample)
    batch = make_batch(submitter, array="1-20")
    host.run_all(lambda work: {"elapsed_seconds": 600})

    text = words(page(browser, batch))

    assert re.search(r"over time .*: 20 jobs", text)
    assert "by run time, in minutes" in text
    assert ("from a sample" in text) == says_so


@pytest.mark.parametrize(
    "seconds", [[0], [0, 0.001], [5, 5], [1, 2, 3, 10], [0, 1, 1, 1e6], [7200, 9e4], [1, 1, 1e9]]
)
def test_every_run_time_is_in_the_bin_that_holds_it(seconds):
    bins = histogram(seconds).bins

    assert sum(each.jobs for each in bins) == len(seconds)
    assert all(each.jobs == sum(each.low <= s < each.high for s in seconds) for each in bins)


def test_times_are_marked_at_round_hours_of_the_readers_zone():
    start = datetime(2030, 1, 1, 12, tzinfo=UTC)

    with timezone.override("Asia/Kolkata"):
        marks = Times(start, start + timedelta(hours=12), most=3).marks

    assert [label for _x, label in marks] == ["20:00", "2 Jan", "04:00"]


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("", "batchyard fetch {0} batch-{0}"),
        ("", 'client.batch({}).extend("1d")'),
        ("cancel/", "curl -X POST http://testserver/api/v1/batches/{}/cancel/"),
        ("delete/", "client.batch({}).delete()"),
    ],
)
def test_terminal_lines_come_filled_in(browser, submitter, path, line):
    batch = make_batch(submitter)
    browser.post(f"/batches/{batch.pk}/extend/", {"by": "1h"})

    assert line.format(batch.pk) in words(browser.get(f"/batches/{batch.pk}/{path}"))
