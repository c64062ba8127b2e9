from io import BytesIO

from batchyard.cli import scheduling as command_line
from portal.templatetags.scheduling import HOSTS
from scheduler.batches.models import Batch
from scheduler.datasets.models import Dataset
from scheduler.policy.matching import Misfit
from tests.datasets.making import make_dataset
from tests.factories import FakeHost, make_batch


def post_folder(browser, files, name="db"):
    form = {"name": name, "files": list(map(BytesIO, files.values())), "files-path": list(files)}
    return browser.post("/datasets/new/", form, follow=True)


def test_the_chosen_folder_becomes_the_dataset(browser):
    files = {"mine/a.fa": b"A", "mine/sub/<b>.fa": b"B"}
    first, second = post_folder(browser, files), post_folder(browser, files)

    assert [file.name for file in first.context["page"]] == ["a.fa", "sub/<b>.fa"]
    assert "sub/&lt;b&gt;.fa" in first.text
    assert "Nothing has changed" in second.text


def test_a_bad_form_says_what_to_mend(browser):
    page = post_folder(browser, {}, name="my data")

    assert page.context["form"].errors.keys() == {"name", "files"}
    assert not Dataset.objects.exists()


def test_the_batch_form_offers_them_and_the_batch_names_its_version(browser, submitter, outsider):
    make_dataset(submitter)
    make_dataset(outsider, "theirs")

    form = browser.get("/batches/new/script/").text
    keys = {"command": "ls db", "source": "none", "datasets": "db"}
    page = browser.post("/batches/new/script/", keys, follow=True).text

    assert ('name="datasets" value="db"' in form, "theirs" in form) == (True, False)
    assert "db, version 1" in page


def test_submitting_again_keeps_the_version_unless_it_is_unticked(browser, submitter):
    make_dataset(submitter)
    address = f"/batches/{make_batch(submitter, datasets='db').pk}/again/"
    make_dataset(submitter, files={"new": b"new"})

    assert 'value="db@1" checked' in browser.get(address).text
    for ticked, versions in ((["db@1"], [1]), (["db"], [2]), ([], [])):
        browser.post(address, {"command": "true", "source": "none", "datasets": ticked})
        assert [ref.number for ref in Batch.objects.last().plan.recipe.datasets] == versions


def test_the_usage_page_frees_it_after_naming_the_batches_that_would_end(browser, submitter):
    dataset = make_dataset(submitter)
    batch = make_batch(submitter, datasets="db")
    address = f"/datasets/{dataset.pk}/delete/?from=usage"

    assert address in browser.get("/usage/").text
    assert list(browser.post(address).context["batches"]) == [batch]
    assert browser.post(address, {"force": "on"}, follow=True).context["total"] == 0


def test_old_versions_are_deleted_together(browser, submitter):
    for content in (b"1", b"2", b"3"):
        dataset = make_dataset(submitter, files={"a": content})
    address = f"/datasets/{dataset.pk}/delete/?version=old"

    assert browser.get(address).context["freed"] == 2
    browser.post(address)
    assert [version.number for version in dataset.versions.order_by("pk")] == [3]


def test_a_waiting_batch_counts_the_hosts_that_cannot_show_it(browser, submitter, host):
    make_dataset(submitter)
    FakeHost("small", keeps=["dataset"], cache_bytes=1)

    page = browser.get(make_batch(submitter, datasets="db").get_absolute_url()).text

    assert "1 cannot provide the dataset" in page
    assert "1 has no room for the datasets" in page


def test_every_way_for_a_host_to_misfit_is_worded():
    names = {"fit", *(miss.name.lower() for miss in Misfit)}

    assert HOSTS.keys() == command_line._HOSTS.keys() == names
