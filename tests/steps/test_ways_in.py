"""Steps on the pages, over REST, and for BOINC clients."""

import hashlib
from urllib.parse import urlsplit

import pytest
from django.contrib.auth.models import Group

from scheduler.batches import sharing
from scheduler.batches.models import Batch
from tests.batches.helpers import commands
from tests.boinc.fake_client import FakeClient
from tests.factories import make_app, make_batch, settle
from tests.pages.reading import words
from tests.pages.test_again import Fields
from tests.steps.helpers import BIG, leaving, make_step

APP = """
    name = "plot"
    command = ["plot", "{index}", "{from}"]
    [params.index]
    type = "integer"
    default = 0
    [params.from]
    type = "integer"
    default = 5
"""


@pytest.fixture
def first(submitter, host):
    """It has ended with one of two jobs failed."""
    first = make_batch(submitter, name="fits", array="1-2", outputs="out.txt")
    host.run_all(leaving(failing=["2"]))
    return first


@pytest.fixture
def browser(client, submitter):
    client.force_login(submitter)
    return client


def test_next_step_leads_to_a_form_whose_defaults_override_nothing(browser, first, tmp_path):
    make_app(tmp_path, APP)
    assert f"/batches/new/?from={first.pk}" in browser.get(first.get_absolute_url()).text
    path = f"/batches/new/plot/?from={first.pk}"
    assert path in browser.get(f"/batches/new/?from={first.pk}").text
    page = browser.get(path)
    assert f"from_={first.pk}" in words(page)

    browser.post(path, Fields(page).values)
    settle()

    second = Batch.objects.latest("pk")
    assert commands(second) == {"1": ["1", "5"]}
    again = f"/batches/{second.pk}/again/"
    browser.post(again, Fields(browser.get(again)).values | {"source": "gather"})
    assert Batch.objects.latest("pk").step.as_keys()["gather"] == first.pk


def test_the_page_shows_the_chain_and_a_way_on(browser, first, submitter):
    second = make_step(submitter, "gather", first, name="merge")
    third = make_step(submitter, "after", second, name="mail")

    page = words(browser.get(second.get_absolute_url()))

    assert f"#{first.pk} fits finished 1 of 2 jobs succeeded" in page
    assert f"#{third.pk} mail active After batch #{second.pk}" in page
    assert f"1 job of batch {first.pk} failed" in page
    assert "Go on with what succeeded" in page
    browser.post(f"/batches/{second.pk}/proceed/")
    settle(second)
    assert second.total == 1


def test_anothers_step_is_named_before_a_deletion_but_not_shown(
    browser, api, first, submitter, outsider, admin
):
    group = Group.objects.create(name="lab")
    group.user_set.add(submitter, outsider)
    sharing.share(first, group, full=False, actor=submitter)
    second = make_step(outsider, "from", first, name="secret")

    asked = words(browser.get(f"/batches/{first.pk}/delete/"))
    [_own, link] = api.get(f"/api/v1/batches/{first.pk}/").json()["chain"]

    assert f"#{second.pk} a batch of outsider" in asked
    assert "secret" not in asked
    hidden = {"id": second.pk, "name": None, "state": None, "jobs": None, "owner": "outsider"}
    assert link == hidden | {"follows": "from", "earlier": first.pk, "depends": True}
    browser.force_login(admin)
    asked = words(browser.get(f"/admin/scheduler/batch/{first.pk}/delete/"))
    assert f"Batch {second.pk} of outsider depends on it" in asked


def test_a_forms_field_from_names_a_batch_unless_the_app_has_such_a_parameter(api, first, tmp_path):
    make_app(tmp_path, APP)

    step = api.post("/api/v1/batches/", {"command": "true", "from": first.pk}).json()
    plain = api.post("/api/v1/batches/", {"app": "plot", "from": first.pk}).json()

    assert [link["follows"] for link in step["chain"]] == ["", "from"]
    assert plain["chain"] == []
    assert commands(Batch.objects.get(pk=plain["id"])) == {"1": ["0", str(first.pk)]}


def test_a_boinc_client_fetches_a_lent_file(client, submitter, host, tmp_path):
    make_app(tmp_path, APP)
    first = make_batch(submitter, outputs="o")
    host.run_all(lambda job: {"outputs": {"o": BIG}})
    make_step(submitter, "from", first, app="plot")

    [info] = FakeClient().ask().root.xpath("file_info[starts-with(name, 'in_')]")

    url = urlsplit(info.findtext("download_url"))
    assert client.get(f"{url.path}?{url.query}").getvalue() == BIG
    assert info.findtext("md5_cksum") == hashlib.md5(BIG).hexdigest()
