import pytest
from django.contrib.auth.models import Group

from batchyard import listings
from scheduler.batches import sharing, submitting
from scheduler.batches.waiting import Explainer
from scheduler.dispatch import transfers
from scheduler.errors import NotFound, Refusal
from scheduler.files.intake import Intake
from tests.datasets.making import make_dataset, sha256
from tests.factories import FakeHost, make_batch


def named(batch):
    return list(map(str, batch.plan.recipe.datasets))


def refusal(submitter, **keys):
    with pytest.raises(Refusal) as refused:
        make_batch(submitter, **keys)
    return refused.value


def again(submitter, batch, **keys):
    with Intake(submitter) as intake:
        return submitting.submit(intake, {"again": batch.pk} | keys)


def fetch(host, work, digest):
    return b"".join(transfers.input_of(host.row, work.attempt, digest).chunks())


def test_a_batch_keeps_its_version_and_its_host_gets_no_other(submitter, keeper):
    make_dataset(submitter, files={"a": b"old"})
    make_batch(submitter, datasets="db")
    newer = make_dataset(submitter, files={"a": b"new"}).latest

    [work] = keeper.take()

    [dataset] = work.datasets
    [file] = listings.decode(fetch(keeper, work, dataset.sha256))
    assert (dataset.name, work.files, fetch(keeper, work, file.sha256)) == ("db", [], b"old")
    for digest in (sha256(b"new"), newer.sha256):
        with pytest.raises(NotFound):
            fetch(keeper, work, digest)
    keeper.finish(work)
    with pytest.raises(NotFound):
        fetch(keeper, work, file.sha256)


def test_a_member_uses_a_groups_dataset_for_nothing_even_after_leaving(submitter, teammate, keeper):
    make_dataset(submitter, files={"a": b"shared"}, group="lab")
    make_batch(teammate, datasets="db")
    teammate.groups.clear()

    assert fetch(keeper, keeper.take()[0], sha256(b"shared")) == b"shared"
    assert teammate.files.count() == 0
    assert refusal(teammate, datasets="db").code == "unknown_dataset"


@pytest.mark.parametrize("name", ["db", "lab/db", "db@1"])
def test_anothers_dataset_is_refused_just_as_one_that_is_not_there(
    submitter, teammate, outsider, name
):
    before = refusal(outsider, datasets=name)
    make_dataset(submitter, group="lab")

    after = refusal(outsider, datasets=name)

    assert (after.code, str(after), after.status) == (before.code, str(before), before.status)
    assert f"“{name}”" in str(after)


def test_groups_datasets_of_one_name_are_told_apart_and_ones_own_comes_first(submitter, teammate):
    Group.objects.create(name="a/b @2").user_set.add(submitter, teammate)
    for group in ("lab", "a/b @2"):
        make_dataset(submitter, group=group)

    assert "a/b @2/db, lab/db" in str(refusal(teammate, datasets="db"))
    assert named(make_batch(teammate, datasets="a/b @2/db@1")) == ["a/b @2/db@1"]
    assert refusal(teammate, datasets=["lab/db", "a/b @2/db"]).code == "duplicate_name"
    make_dataset(teammate)
    assert named(make_batch(teammate, datasets="db")) == ["db@1"]


def test_a_missing_version_is_refused_with_those_that_there_are(submitter):
    make_dataset(submitter)

    assert "Choose from: db@1." in str(refusal(submitter, datasets="db@7"))


@pytest.mark.parametrize(
    "keys",
    [
        {"files": [("db", b"x")]},
        {"files": [("db/a", b"x")]},
        {"each": [("db/a", b"x"), ("b", b"y")]},
        {"outputs": "db/"},
        {"outputs": "db/*.txt"},
        {"outputs": "{name}/out", "grid": {"name": ["a", "db"]}},
        {"resumable": "db/state"},
    ],
)
def test_a_name_that_clashes_is_refused(submitter, keys):
    make_dataset(submitter)

    assert refusal(submitter, datasets="db", **keys).code == "duplicate_name"


def test_only_the_owner_lets_a_groups_dataset_reach_foreign_hosts(submitter, teammate):
    make_dataset(submitter, group="lab")

    assert make_batch(submitter, datasets="db", reach="foreign")
    assert refusal(teammate, datasets="db", reach="foreign").code == "dataset_out_of_reach"
    make_dataset(submitter, reach="foreign")
    assert make_batch(teammate, datasets="db", reach="foreign")


def test_again_repeats_the_very_version_and_lends_it_to_nobody(submitter, teammate):
    make_dataset(submitter)
    batch = make_batch(submitter, datasets="db")
    sharing.share(batch, Group.objects.get(), full=True, actor=submitter)
    make_dataset(submitter, files={"new": b"new"})
    make_dataset(teammate)

    assert named(again(submitter, batch)) == ["db@1"]
    assert named(again(submitter, batch, datasets="db")) == ["db@2"]
    assert named(again(submitter, batch, datasets=[])) == []
    with pytest.raises(Refusal, match="no dataset “db@1”"):
        again(teammate, batch)


def test_an_older_agent_gets_no_such_job_and_the_batch_says_why(submitter, host):
    make_dataset(submitter)
    batch = make_batch(submitter, datasets="db")

    assert (host.take(), Explainer().reason(batch)["code"]) == ([], "no_host_for_dataset")


def test_a_host_that_cannot_keep_it_is_matched_only_once_it_holds_it(submitter):
    digest = make_dataset(submitter, files={"a": b"x" * 2000}).latest.sha256
    batch = make_batch(submitter, datasets="db")
    small = FakeHost(keeps=["dataset"], cache_bytes=1000)

    reason = {"code": "no_host_with_cache", "needed_bytes": 2000, "best_bytes": 1000}
    assert (small.take(), Explainer().reason(batch)) == ([], reason)
    small.sync(holdings=[digest])
    assert Explainer().reason(batch)["code"] != reason["code"]
    assert len(small.take()) == 1


def test_an_idle_holder_gets_the_job_though_another_host_asks_first(submitter, keeper):
    holder = FakeHost("holder", keeps=["dataset"], cache_bytes=10**6)
    holder.sync(holdings=[make_dataset(submitter).latest.sha256, "not a digest"])
    batch = make_batch(submitter, datasets="db")

    assert (keeper.take(now=batch.held_at), len(holder.take(now=batch.held_at))) == ([], 1)


def test_a_batch_names_its_versions_in_the_api(api, submitter):
    digest = make_dataset(submitter).latest.sha256

    answer = api.post("/api/v1/batches/", {"command": "ls db", "dataset": "db"})

    used = {"full_name": "db@1", "name": "db", "group": None, "version": 1, "digest": digest}
    assert answer.data["datasets"] == [used]
