from datetime import timedelta
from io import BytesIO

import pytest
from django.utils import timezone

from batchyard import listings
from scheduler.batches import deleting
from scheduler.datasets import removing
from scheduler.datasets.models import Dataset
from scheduler.errors import Refusal
from scheduler.submitters import quota, usage
from tests.datasets.making import begin_version, make_dataset, sha256
from tests.factories import make_batch, make_submitter

ROUTE = "/api/v1/datasets/"
BIG = b"A" * 20_000


def used(submitter):
    return quota.current(submitter.pk).used_bytes


def offer(api, files, **keys):
    listed = [{"name": n, "sha256": sha256(c), "size": len(c)} for n, c in files.items()]
    return api.post(ROUTE, {"name": "db", "files": listed} | keys, format="json")


def send(api, dataset, *contents):
    return api.post(f"{ROUTE}{dataset}/files/", {"content": list(map(BytesIO, contents))})


def test_the_same_folder_has_the_same_list_in_every_release():
    files = [listings.Listed("ö/b", "1" * 64, 2, True), listings.Listed("a", "0" * 64, 0, False)]

    expected = f'[["a","{"0" * 64}",0,false],["ö/b","{"1" * 64}",2,true]]'
    assert listings.encode(files) == expected.encode()


def test_content_is_charged_once_across_files_versions_and_batches(submitter):
    make_dataset(submitter, files={"a": BIG, "again/a": BIG, "b": b"12345"})
    dataset = make_dataset(submitter, files={"a": BIG, "b": b"1234567"})
    batch = make_batch(submitter, files=[("own", BIG)], datasets="db")

    assert [version.number for version in dataset.whole_versions] == [2, 1]
    rows = [(item.kind, item.bytes, item.frees_bytes) for item in usage.itemise(submitter)]
    assert rows == [("dataset", 20_012, 12), ("batch", 0, 0)]
    deleting.delete(batch)
    assert used(submitter) == 20_012


def test_the_same_files_again_make_no_version(api):
    keys = {"name": "db", "files": [{"name": "a", "content": "a"}]}
    first, second = (api.post(ROUTE, keys, format="json") for _ in range(2))

    assert (first.status_code, second.status_code) == (201, 200)
    assert (second.data["version"], second.data["is_new"]) == (1, False)


def test_a_run_bit_makes_a_version(api):
    for executable in (False, True):
        file = {"name": "a", "content": "a", "executable": executable}
        dataset = api.post(ROUTE, {"name": "db", "files": [file]}, format="json").data

    [file] = api.get(f"{ROUTE}{dataset['id']}/versions/2/").data["files"]
    assert file == {"name": "a", "sha256": sha256(b"a"), "size": 1, "executable": True}


def test_an_interrupted_upload_goes_on_and_is_of_no_use_until_whole(api, submitter):
    files = {"a": b"first", "b/c": BIG}
    dataset = offer(api, files).data["id"]
    assert send(api, dataset, b"first", b"never listed").status_code == 204

    again = offer(api, files)
    assert (again.status_code, again.data["missing"], used(submitter)) == (202, [sha256(BIG)], 5)
    with pytest.raises(Refusal, match="no dataset “db”"):
        make_batch(submitter, datasets="db")
    send(api, dataset, BIG)
    assert (offer(api, files).data["version"], used(submitter)) == (1, 20_005)


def test_what_came_for_a_folder_that_has_changed_since_is_kept_if_still_in_it(api, submitter):
    dataset = offer(api, {"a": b"stays", "b": b"goes", "c": BIG}).data["id"]
    send(api, dataset, b"stays", b"goes")

    assert offer(api, {"a": b"stays", "c": BIG}).data["missing"] == [sha256(BIG)]
    assert used(submitter) == 5


def test_an_abandoned_upload_is_removed(api, submitter):
    send(api, offer(api, {"a": b"came", "b": BIG}).data["id"], b"came")

    removing.remove_abandoned(timezone.now() + timedelta(days=3))

    assert (Dataset.objects.count(), used(submitter)) == (0, 0)


def test_a_folder_that_cannot_fit_is_refused_before_it_is_sent(site):
    poor = make_submitter("poor", quota_bytes=100)
    make_dataset(poor, "old", {"a": b"x" * 60})

    with pytest.raises(Refusal, match="delete the dataset “old”") as refused:
        begin_version(poor, content=b"y" * 50)

    assert (refused.value.code, Dataset.objects.count()) == ("quota_exceeded", 1)


def test_knowing_the_hash_of_anothers_file_does_not_put_it_in_a_dataset(api, outsider):
    make_dataset(outsider, files={"secret": BIG})

    assert offer(api, {"secret": BIG}).data["missing"] == [sha256(BIG)]


@pytest.mark.parametrize(
    ("keys", "files", "code"),
    [
        *(({"name": name}, ["a"], "invalid") for name in ("", "..", "a/b", "a@1", "a:b", "a" * 61)),
        ({"group": "others"}, ["a"], "not_a_member"),
        ({}, ["../a"], "bad_name"),
        ({}, ["a", "a/b"], "duplicate_name"),
        ({}, [], "invalid"),
    ],
)
def test_bad_dataset_is_refused_and_leaves_nothing(api, keys, files, code):
    assert offer(api, dict.fromkeys(files, b"x"), **keys).json()["code"] == code
    assert not Dataset.objects.exists()


def test_one_curl_adds_a_dataset(api):
    (file := BytesIO(BIG)).name = "reads.fa"

    answer = api.post(ROUTE, {"name": "db", "files": file})

    assert (answer.status_code, answer.data["versions"][0]["bytes"]) == (201, len(BIG))


def test_naming_a_group_shares_ones_own_and_only_the_owner_changes_it(submitter, teammate):
    own = make_dataset(submitter)
    shared = make_dataset(submitter, group="lab")

    assert (shared.pk, str(shared), shared.latest.number) == (own.pk, "lab/db", 1)
    assert str(make_dataset(submitter, files={"b": b"b"}).latest) == "lab/db@2"
    with pytest.raises(Refusal, match="Only its owner, submitter"):
        make_dataset(teammate, group="lab")
