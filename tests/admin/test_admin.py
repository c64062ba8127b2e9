import pytest
from django.contrib import admin as django_admin
from django.urls import reverse

from scheduler.batches.models import Batch
from scheduler.site.models import SiteSettings
from scheduler.submitters import accounts, quota
from scheduler.submitters.models import Submitter
from tests.factories import make_app, make_batch, settle


def edit_in_list(browser, submitter, **fields):
    form = {"form-TOTAL_FORMS": 1, "form-INITIAL_FORMS": 1, "form-0-id": submitter.pk, "_save": 1}
    form |= {f"form-0-{name}": value for name, value in fields.items()}
    response = browser.post(reverse("admin:scheduler_submitter_changelist"), form)
    submitter.refresh_from_db()
    return response


def test_every_list_and_its_first_row_open(browser, submitter, host):
    make_batch(submitter)
    accounts.issue_token(submitter, "laptop")

    for model in django_admin.site._registry:
        name = f"admin:{model._meta.app_label}_{model._meta.model_name}"
        assert browser.get(reverse(f"{name}_changelist"), follow=True).status_code == 200
        if row := model.objects.first():
            assert browser.get(reverse(f"{name}_change", args=[row.pk])).status_code == 200


def test_quota_and_share_are_edited_with_units(browser, submitter):
    edit_in_list(browser, submitter, quota_bytes="2.5 GB", share="3")

    assert (submitter.quota_bytes, submitter.share) == (2_500_000_000, 3)


@pytest.mark.parametrize("typed", ["10", "lots", "-1GB", "99999999PB"])
def test_a_quota_that_is_unclear_is_refused(browser, submitter, typed):
    before = submitter.quota_bytes

    response = edit_in_list(browser, submitter, quota_bytes=typed, share="1")

    assert "errorlist" in response.text
    assert submitter.quota_bytes == before


def test_an_odd_quota_is_shown_exactly_so_that_saving_keeps_it(browser, submitter):
    Submitter.objects.filter(pk=submitter.pk).update(quota_bytes=1_234_567)

    assert 'value="1234567 B"' in browser.get(reverse("admin:scheduler_submitter_changelist")).text


def test_an_empty_quota_means_the_site_default(browser, submitter):
    edit_in_list(browser, submitter, quota_bytes="1MB", share="1")
    edit_in_list(browser, submitter, quota_bytes="", share="1")

    assert submitter.quota_bytes == SiteSettings.load().default_quota_bytes


def test_an_account_made_in_the_admin_can_submit(browser):
    password = "a long pass phrase"
    form = {"username": "new", "password1": password, "password2": password}
    browser.post(reverse("admin:scheduler_submitter_add"), form | {"share": 1, "scripts": "on"})

    assert make_batch(Submitter.objects.get(username="new")).state == "active"


def test_admins_see_the_traceback_of_a_hook(browser, submitter, tmp_path):
    hooks = "def prepare_batch(batch):\n    raise KeyError('<b>secret</b>')"
    make_app(tmp_path, 'name = "broken"\ncommand = ["true"]', hooks=hooks)
    batch = make_batch(submitter, app="broken")
    settle()

    page = browser.get(reverse("admin:scheduler_batch_change", args=[batch.pk])).text

    assert "Traceback" in page
    assert "&lt;b&gt;secret" in page


def test_deleting_a_batch_gives_its_submitter_the_bytes_back(browser, submitter, host):
    batch = make_batch(submitter, files=[("in.txt", b"data")])
    host.run_all(lambda job: {"stdout": b"hello"})

    browser.post(reverse("admin:scheduler_batch_delete", args=[batch.pk]), {"post": "yes"})
    settle()

    assert not Batch.objects.exists()
    assert quota.current(submitter.pk).used_bytes == 0


def test_cancelling_several_batches_skips_those_that_have_ended(browser, submitter, host):
    finished = make_batch(submitter)
    host.run_all()
    active = make_batch(submitter)

    form = {"action": "cancel", "asked": 1, "_selected_action": [finished.pk, active.pk]}
    response = browser.post(reverse("admin:scheduler_batch_changelist"), form, follow=True)
    settle(finished, active)

    assert (finished.state, active.state) == ("finished", "cancelled")
    assert "a batch that is finished" in response.text


def test_a_host_is_revoked(browser, host):
    form = {"action": "revoke", "_selected_action": [host.row.pk]}
    browser.post(reverse("admin:scheduler_host_changelist"), form)

    assert not type(host.row).matching(host.credential).exists()
