import pytest
from django.contrib.auth.models import Group
from django.urls import reverse

from scheduler.batches import sharing
from scheduler.batches.models import Batch
from scheduler.errors import Forbidden
from tests.factories import make_batch
from tests.pages.reading import words


@pytest.fixture
def lab(submitter, outsider):
    group = Group.objects.create(name="the <lab>")
    group.user_set.add(submitter, outsider)
    return group


@pytest.fixture
def batch(submitter):
    return make_batch(submitter, name="fits")


def rights(user):
    return Batch.objects.readable_by(user).exists(), Batch.objects.managed_by(user).exists()


def test_sharing_is_granted_widened_and_stopped(browser, submitter, outsider, lab, batch):
    path = f"/batches/{batch.pk}/sharing/"

    for _double_click in range(2):
        page = browser.post(path, {"group": lab.pk, "access": "read"}, follow=True)
    assert "Shared with the <lab>, read-only." in words(page)
    assert rights(outsider) == (True, False)
    browser.post(path, {"group": lab.pk, "access": "full"})
    assert rights(outsider) == (True, True)
    lab.user_set.remove(submitter)
    browser.post(f"{path}{lab.pk}/stop/")

    assert rights(outsider) == (False, False)
    history = [event.reason["code"] for event in batch.events.order_by("pk")]
    assert history[2:] == ["batch_shared", "batch_shared_in_full", "batch_unshared"]
    told = {"batch": batch.pk, "name": "fits", "owner": "submitter", "group": "the <lab>"}
    assert [(n.code, n.values) for n in outsider.notices.all()] == [("batch_shared", told)]
    assert not submitter.notices.exists()


def test_only_the_owner_shares_and_only_with_their_groups(browser, submitter, outsider, lab, batch):
    other = Group.objects.create(name="other")
    sharing.share(batch, lab, full=True, actor=submitter)

    page = browser.post(f"/batches/{batch.pk}/sharing/", {"group": other.pk, "access": "read"})

    assert list(page.context["form"].errors) == ["group"]
    with pytest.raises(Forbidden, match="belong to"):
        sharing.share(batch, other, full=False, actor=submitter)
    with pytest.raises(Forbidden, match="Only its owner"):
        sharing.unshare(batch, lab, actor=outsider)
    assert batch.sharings.get().group == lab


def test_lines_follow_the_form_and_share_nothing(browser, lab, batch):
    page = browser.get(f"/batches/{batch.pk}/sharing/", {"group": lab.pk, "access": "full"})

    assert page.context["snippets"].cli.endswith(f"share {batch.pk} --full 'the <lab>'")
    assert not batch.sharings.exists()


def test_someone_in_no_group_is_told_whom_to_ask(browser, batch):
    assert "Ask an admin to add you." in words(browser.get(f"/batches/{batch.pk}/sharing/"))


def test_a_double_click_stops_sharing_without_an_error(browser, submitter, lab, batch):
    sharing.share(batch, lab, full=False, actor=submitter)
    path = reverse("batch-unshare", args=[batch.pk, lab.pk])

    assert [browser.post(path).status_code for _ in range(2)] == [302, 302]
    assert not batch.sharings.exists()
