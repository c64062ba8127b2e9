from django.contrib import admin as django_admin
from django.contrib.auth.models import Group
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from portal.admin.base import Logged
from scheduler.allowances import requests
from scheduler.audit.models import Change
from scheduler.hosts import enrolling
from scheduler.site.models import SiteSettings
from scheduler.submitters.models import Submitter
from tests.admin.doing import act, address, edit, logged, words
from tests.factories import FakeHost, make_app, make_batch, make_submitter


def test_every_page_of_the_admin_logs():
    assert all(isinstance(page, Logged) for page in django_admin.site._registry.values())


def test_old_and_new_values_are_worded(browser, submitter, host):
    edit(browser, submitter, quota_bytes="2GB", scripts="", translator="on", last_name="<i>")
    edit(browser, SiteSettings.load(), slice_seconds="7h")
    act(browser, "drain", [host.row])

    page = browser.get(address(Change))

    assert "Disk quota 10 GB 2 GB" in words(page)
    assert "May run their own commands Yes No" in words(page)
    assert "May edit translations No Yes" in words(page)
    assert "State in service drained" in words(page)
    assert "Slice" in page.text
    assert ">7h</bdi></ins>" in page.text
    assert "&lt;i&gt;" in page.text


def test_the_words_are_in_the_readers_language(browser, submitter, admin):
    edit(browser, submitter, last_name="Chemist", share=1.5)
    Submitter.objects.filter(pk=admin.pk).update(language="de")

    page = words(browser.get(address(Change)))

    assert "Nachname Chemist" in page
    assert "1 1,5" in page


def test_a_new_password_is_logged_without_its_value(browser, submitter):
    form = dict.fromkeys(["password1", "password2"], "a long pass phrase")

    browser.post(reverse("admin:auth_user_password_change", args=[submitter.pk]), form)

    assert logged(submitter) == [("admin", {"password": []})]


def test_saving_without_a_change_logs_nothing(browser, submitter):
    edit(browser, submitter)

    assert logged(submitter) == []


def test_actions_on_batches_deletions_and_commands_are_logged(browser, submitter, tmp_path):
    batch = make_batch(submitter)
    act(browser, "pause", [batch])
    browser.post(address(Group, "delete", Group.objects.create(name="lab").pk), {"post": "yes"})
    make_app(tmp_path, 'name = "fit"\ncommand = ["true"]')
    secret = enrolling.issue_token("campus")

    assert logged(batch) == [("admin", {"state": ["active", "paused"]})]
    assert "lab Group · deleted" in words(
        browser.get(address(Change), {"action__exact": "deleted"})
    )
    by_server = words(browser.get(address(Change), {"who": "server"}))
    assert "fit App · added" in by_server
    assert "Pool campus" in by_server
    assert secret not in by_server
    assert "Batch ·" not in by_server


def test_history_is_the_log_of_one_row(browser, submitter, outsider):
    act(browser, "change_allowances", [submitter, outsider], share=3)

    page = browser.get(address(Submitter, "history", outsider.pk), follow=True)

    assert [change.label for change in page.context["cl"].result_list] == ["outsider"]


def test_the_log_cannot_be_changed(browser, host):
    pk = Change.objects.get().pk

    for page in (address(Change, "add"), *(address(Change, p, pk) for p in ("change", "delete"))):
        assert browser.post(page, {"post": "yes"}).status_code == 403


def test_no_lists_queries_grow_with_its_rows(browser, admin, tmp_path):
    pages = [address(model) for model in django_admin.site._registry if model is not SiteSettings]
    pages += [reverse("admin:index"), reverse("admin:usage") + "?by=group"]

    def add_one_of_each(name):
        member = make_submitter(name)
        member.groups.create(name=name)
        make_app(tmp_path / name, f'name = "{name}"\ncommand = ["true"]')
        make_batch(member, files=[("in", b"data")])
        requests.ask(member, 10**12, "")
        member.hosts.add((host := FakeHost(name)).row)
        act(browser, "drain", [host.row])

    def queries(page):
        with CaptureQueriesContext(connection) as captured:
            browser.get(page)
        return len(captured)

    add_one_of_each("first")
    few = {page: queries(page) for page in pages}
    add_one_of_each("second")

    assert {page: queries(page) for page in pages} == few
    assert max(few.values()) <= 15
