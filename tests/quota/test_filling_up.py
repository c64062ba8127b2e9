import pytest

from scheduler.batches import deleting
from scheduler.site.models import SiteSettings
from tests.api.calls import download, noise, set_quota, unzipped, url_of, used
from tests.factories import make_batch, settle


def told(submitter):
    settle()
    settle()
    notices = submitter.notices.filter(code__startswith="quota").order_by("pk")
    return [notice.code.removeprefix("quota_") for notice in notices]


def store(submitter, size):
    return make_batch(submitter, files=[("a", noise(size, size))])


def test_each_crossing_of_80_and_100_percent_is_told_once(submitter):
    set_quota(submitter, 1000)
    first = store(submitter, 799)
    assert told(submitter) == []
    store(submitter, 1)
    assert told(submitter) == ["warning"]
    store(submitter, 200)
    assert told(submitter) == ["warning", "full"]

    deleting.delete(first)
    assert told(submitter) == ["warning", "full"]
    store(submitter, 700)
    assert told(submitter) == ["warning", "full", "warning"]


def test_the_largest_quota_does_not_upset_the_review(submitter):
    set_quota(submitter, 2**63 - 1)
    store(submitter, 1)

    assert told(submitter) == []


@pytest.mark.parametrize("making_room", ["delete", "raise"])
def test_outputs_past_the_quota_are_kept_and_the_batch_waits_for_room(
    api, submitter, outsider, host, making_room
):
    old = make_batch(submitter, files=[("a", bytes(900))])
    host.run_all()
    set_quota(submitter, 1000)
    batch = make_batch(submitter, array="1-3", outputs=["o"])
    for job in host.take(2):
        host.finish(job, {"o": bytes(200)})
    make_batch(outsider, command=["theirs"])

    assert used(submitter) == 1300
    assert [job.command for job in host.run_all()] == [["theirs"]]
    assert api.get(url_of(batch)).json()["reason_code"] == "quota_full"
    assert len(unzipped(download(api, url_of(batch, "outputs.zip")))) == 3

    deleting.delete(old) if making_room == "delete" else set_quota(submitter, 2000)
    assert len(host.run_all()) == 1


def test_an_output_over_the_limit_fails_its_job_by_name_and_is_not_charged(api, submitter, host):
    SiteSettings.objects.update_or_create(pk=1, defaults={"max_output_bytes": 100})
    batch = make_batch(submitter, outputs=["big.dat"])

    host.run_all(lambda job: {"outputs": {"big.dat": bytes(101)}})

    job = api.get(url_of(batch, "jobs/1/")).json()
    assert (job["state"], job["reason_code"]) == ("failed", "output_too_large")
    assert "big.dat" in job["reason"]
    assert used(submitter) == 0
