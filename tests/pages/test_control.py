from scheduler.batches.models import Batch
from tests.factories import make_batch
from tests.pages.reading import words


def press(browser, batch, button, **data):
    response = browser.post(f"/batches/{batch.pk}/{button}/", data, follow=True)
    batch.refresh_from_db()
    return words(response)


def test_batch_is_paused_and_resumed(browser, submitter):
    batch = make_batch(submitter)

    assert "The batch is paused." in press(browser, batch, "pause")
    press(browser, batch, "resume")
    assert batch.state == "active"


def test_cancelling_asks_first_and_then_counts(browser, submitter):
    batch = make_batch(submitter, array="1-1500")

    assert "1,500 unfinished jobs" in words(browser.get(f"/batches/{batch.pk}/cancel/"))
    assert "Cancelled 1,500 jobs." in press(browser, batch, "cancel")


def test_retry_runs_the_failed_job_again(browser, submitter, host):
    batch = make_batch(submitter)
    host.run_all(lambda assignment: {"exit_code": 1})

    assert "1 job will run again." in press(browser, batch, "retry")
    assert (batch.state, batch.waiting) == ("active", 1)


def test_button_that_no_longer_applies_gives_a_message(browser, submitter, host):
    batch = make_batch(submitter)
    host.run_all()

    assert "cannot be done to a batch that is finished" in press(browser, batch, "pause")


def test_keep_is_switched_on_and_off(browser, submitter):
    batch = make_batch(submitter)

    press(browser, batch, "keep", keep="on")
    assert batch.keep
    press(browser, batch, "keep")
    assert not batch.keep


def test_deleting_first_names_what_is_lost_and_freed(browser, submitter, host):
    shared = ("shared", b"s" * 5000)
    batch = make_batch(submitter, array="1-3", files=[shared, ("own", b"o" * 1000)], outputs=["a"])
    host.finish(host.take()[0], {"a": b"a" * 500})
    make_batch(submitter, files=[shared])

    text = words(browser.get(f"/batches/{batch.pk}/delete/"))

    assert "the result of 1 job (500 B)" in text
    assert "2 unfinished jobs" in text
    assert "frees 1.5 kB" in text


def test_confirmed_deletion_removes_the_batch(browser, submitter):
    batch = make_batch(submitter)

    response = browser.post(f"/batches/{batch.pk}/delete/?from=usage")

    assert response.url == "/usage/"
    assert not Batch.objects.visible().exists()
