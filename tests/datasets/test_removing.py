import pytest
from django.contrib.auth.models import Group
from django.utils import timezone

from portal import notices
from scheduler.admission import ending
from scheduler.batches import control
from scheduler.datasets import charges, removing
from scheduler.datasets.models import Dataset, DatasetVersion
from scheduler.dispatch import transfers
from scheduler.errors import Conflict
from scheduler.site import invariants
from scheduler.submitters import quota
from scheduler.submitters.models import Fate
from tests.datasets.making import begin_version, make_dataset, sha256
from tests.factories import make_batch


def used(submitter):
    return quota.current(submitter.pk).used_bytes


def test_an_old_version_frees_what_only_it_has_and_its_number_is_not_used_again(submitter):
    make_dataset(submitter, files={"a": b"same", "b": b"old"})
    dataset = make_dataset(submitter, files={"a": b"same", "b": b"newer"})
    promised = [charges.freed_by(removing.versions_of(dataset, n)) for n in ([1], [2], None)]

    removing.delete(dataset, [2], actor=submitter)

    assert (promised, used(submitter)) == ([3, 5, 12], 7)
    assert make_dataset(submitter).latest.number == 3


def test_a_batch_that_has_not_ended_prevents_it(api, submitter, teammate):
    dataset = make_dataset(submitter, group="lab")
    batch = make_batch(teammate, datasets="db")

    answer = api.delete(f"/api/v1/datasets/{dataset.pk}/")

    assert answer.json()["code"] == "dataset_in_use"
    assert f"“lab/db”: {batch.pk} (teammate)" in answer.json()["detail"]


def test_forcing_it_cancels_the_batch_and_tells_its_owner(api, submitter, teammate, keeper):
    dataset = make_dataset(submitter, group="lab")
    batch = make_batch(teammate, datasets="db")
    [work] = keeper.take()

    assert api.delete(f"/api/v1/datasets/{dataset.pk}/?force=true").status_code == 204

    batch.refresh_from_db()
    assert (batch.state, keeper.sync().stop, used(submitter)) == ("cancelled", [work.attempt], 0)
    assert "lab/db@1 has been deleted" in notices.body(teammate.notices.get())


def test_a_finished_batch_keeps_its_record_and_says_why_it_cannot_be_retried(submitter, keeper):
    dataset = make_dataset(submitter)
    batch = make_batch(submitter, datasets="db")
    keeper.run_all()

    removing.delete(dataset, actor=submitter)

    with pytest.raises(Conflict, match="db@1 has been deleted"):
        control.retry(batch, actor=submitter)


def test_an_interrupted_deletion_is_finished(submitter):
    make_dataset(submitter)
    DatasetVersion.objects.update(purge_at=timezone.now())

    removing.remove_abandoned(timezone.now())

    assert (Dataset.objects.count(), used(submitter)) == (0, 0)


def test_an_heir_gets_the_datasets_and_running_batches_go_on(submitter, teammate, admin, keeper):
    make_dataset(submitter, "ref", {"a": b"shared"}, group="lab")
    make_dataset(submitter, files={"a": b"both", "b": b"left"})
    begin_version(submitter)
    make_dataset(admin, files={"a": b"both"})
    make_batch(teammate, datasets="ref")

    ending.deactivate([submitter], Fate.HAND_OVER, admin, actor=admin)

    assert sorted(map(str, admin.datasets.all())) == ["db", "db-2", "lab/ref"]
    assert (used(submitter), used(admin)) == (0, 14)
    assert transfers.input_of(keeper.row, keeper.take()[0].attempt, sha256(b"shared"))


@pytest.mark.parametrize(("fate", "state"), [(Fate.KEEP, "active"), (Fate.DELETE, "cancelled")])
def test_an_accounts_end_keeps_or_deletes_them(submitter, teammate, admin, fate, state):
    make_dataset(submitter, group="lab")
    batch = make_batch(teammate, datasets="db")

    ending.deactivate([submitter], fate, actor=admin)

    batch.refresh_from_db()
    assert (batch.state, Dataset.objects.exists()) == (state, fate == Fate.KEEP)


def test_a_deleted_groups_datasets_go_back_to_their_owners(submitter, teammate):
    make_dataset(submitter, group="lab")
    make_dataset(submitter, "other")
    Dataset.objects.filter(name="other").update(name="db")

    Group.objects.all().delete()

    assert sorted(map(str, submitter.datasets.all())) == ["db", "db-2"]


@pytest.mark.breaks_invariants
def test_verify_finds_a_version_that_lacks_a_file(submitter):
    make_dataset(submitter).latest.holds.all().delete()

    assert any("db@1 lists 1 contents, and holds 0" in each for each in invariants.violations())


def test_old_versions_go_all_together_or_not_at_all(api, submitter):
    make_dataset(submitter, files={"a": b"1"})
    batch = make_batch(submitter, datasets="db")
    make_dataset(submitter, files={"a": b"2"})
    dataset = make_dataset(submitter, files={"a": b"3"})
    address, numbers = f"/api/v1/datasets/{dataset.pk}/?old=true", dataset.versions.values("number")

    assert (api.delete(address).status_code, numbers.count()) == (409, 3)
    control.cancel(batch, actor=submitter)
    for _ in range(2):  # With no old version left, it must not mean the whole dataset.
        assert (api.delete(address).status_code, list(numbers.all())) == (204, [{"number": 3}])
