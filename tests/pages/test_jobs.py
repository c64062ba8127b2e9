import tracemalloc

import pytest

from batchyard import wire
from portal.views import previews
from scheduler.dispatch import live_logs
from tests.factories import make_batch
from tests.pages.reading import queries, refreshes, words


@pytest.fixture
def page_after(browser, submitter, host):
    """The page of a job that left these outputs and logs."""

    def run(outputs=None, **logs):
        batch = make_batch(submitter, outputs=["*"])
        host.finish(host.take()[0], outputs, **logs)
        return browser.get(f"/batches/{batch.pk}/jobs/0/")

    return run


def test_job_with_no_row_yet_shows_its_command_and_why_it_waits(browser, submitter):
    batch = make_batch(submitter, command=["echo", "run {index}"], array="1-1000000")

    response = browser.get(f"/batches/{batch.pk}/jobs/999999/")

    assert "echo 'run 1000000'" in words(response)
    assert "No host is online" in words(response)
    assert refreshes(response)


def test_index_past_the_last_job_is_not_found(browser, submitter):
    batch = make_batch(submitter)

    assert browser.get(f"/batches/{batch.pk}/jobs/1/").status_code == 404


def test_job_is_found_by_name(browser, submitter):
    jobs = f"/batches/{make_batch(submitter, array='10-20').pk}/jobs/"

    assert browser.get(jobs, {"name": "12"}).url == f"{jobs}2/"
    assert "no job called “9”" in words(browser.get(jobs, {"name": "9"}, follow=True))


def test_each_attempt_keeps_its_own_log(browser, submitter, host):
    page = f"/batches/{make_batch(submitter).pk}/jobs/0/"
    host.finish(host.take()[0], exit_code=3, stderr=b"first went wrong")
    host.finish(host.take()[0], stdout=b"second went well")

    assert "exited with status 3" in words(browser.get(page))
    assert "second went well" in words(browser.get(page))
    assert "first went wrong" in words(browser.get(page, {"attempt": 1}))


def test_only_the_end_of_a_big_log_is_shown(page_after):
    response = page_after(stdout=b"opening line\n" + b"middle\n" * 500_000 + b"closing line\n")

    assert "closing line" in response.text
    assert "opening line" not in response.text
    assert len(response.content) < 2 * live_logs.END_BYTES


def test_text_and_images_preview_and_other_files_do_not(page_after):
    response = page_after({"a.txt": "Größe".encode(), "b.png": b"\x89PNG", "c.bin": b"raw\0"})

    shown = [(preview.text, preview.is_image) for preview in response.context["outputs"]]
    assert shown == [("Größe", False), ("", True), ("", False)]


def test_text_that_is_cut_inside_a_character_still_previews(page_after):
    response = page_after({"a.txt": b"x" + "é".encode() * previews.HEAD_BYTES})

    assert "xééé" in response.text
    assert "Only the start is shown" in response.text


def test_cost_of_a_page_is_bounded_however_many_outputs(browser, page_after):
    few = page_after({f"{n}.txt": b"x" for n in range(previews.MAX_PREVIEWS)})
    many = page_after({f"{n}.txt": b"x" for n in range(300)})

    assert queries(browser, many.wsgi_request.path) == queries(browser, few.wsgi_request.path)


def test_a_log_of_100_mb_is_not_loaded_whole(browser, page_after):
    path = page_after(stdout=b"a line of a long log\n" * 5_000_000 + b"the end").wsgi_request.path

    tracemalloc.start()
    response = browser.get(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert "the end" in response.text
    assert peak < 5_000_000


def test_output_shows_while_the_job_runs(browser, submitter, host):
    page = f"/batches/{make_batch(submitter).pk}/jobs/0/"
    [work] = host.take()
    assert "Nothing has been printed yet" in words(browser.get(page))

    printed = b"\x1b[32mstep 1\x1b[0m\r\n10%\r20%"
    host.sync(logs=[wire.LogPiece(work.attempt, wire.FileKind.STDOUT, 0, printed)])

    assert "stdout.txt step 1 20%" in words(browser.get(page))


def test_peak_memory_is_shown(page_after):
    assert "1.5 GB" in words(page_after(peak_memory_bytes=1_500_000_000))
