import pytest
from django.contrib.auth.models import Group
from django.urls import reverse

from portal.translating.roles import may_translate
from scheduler.allowances import requests
from scheduler.allowances.models import GroupQuota
from scheduler.errors import Refusal
from scheduler.submitters.models import Submitter
from tests.admin.doing import act, address, edit, logged, words
from tests.factories import make_app, make_submitter

GB = 10**9


@pytest.fixture
def lab(site):
    group = Group.objects.create(name="lab")
    GroupQuota.objects.create(group=group, quota_bytes=50 * GB)
    return group


def quota_of(submitter):
    return Submitter.objects.get(pk=submitter.pk).quota_bytes // GB


def told(user):
    return list(user.notices.values_list("code", "values"))


def test_a_groups_page_sets_members_quota_and_share_and_lowers_nobody(browser, submitter):
    rich = make_submitter("rich", quota_bytes=90 * GB)
    form = {"name": "lab", "members": [submitter.pk, rich.pk], "quota_bytes": "50GB", "share": 4}

    browser.post(address(Group, "add"), form)
    group = Group.objects.get()

    assert (quota_of(submitter), quota_of(rich), group.share.share) == (50, 90, 4)
    edit(browser, group, members=[rich.pk], quota_bytes="", share="")
    assert (quota_of(submitter), list(group.user_set.all())) == (50, [rich])
    assert logged(group)[0][1] == {
        "user": [["rich", "submitter"], ["rich"]],
        "quota__quota_bytes": [50 * GB, None],
        "share__share": [4, None],
    }


@pytest.mark.parametrize("fault", [{"share": -1}, {"share": "inf"}, {"quota_bytes": "50"}])
def test_a_senseless_group_is_refused(browser, lab, fault):
    assert edit(browser, lab, **fault).context["adminform"].errors.keys() == fault.keys()


def test_saving_a_group_keeps_whoever_joined_since_its_page_opened(browser, lab, submitter):
    submitter.groups.add(lab)

    browser.post(address(Group, "change", lab.pk), {"name": "renamed"})

    assert submitter.groups.get().name == "renamed"


def test_joining_from_either_side_raises_the_quota(lab, submitter, outsider):
    lab.user_set.add(outsider)
    submitter.groups.add(lab)
    submitter.save()

    assert (quota_of(submitter), quota_of(outsider)) == (50, 50)


def test_a_member_cannot_be_put_below_the_groups_quota(browser, lab, submitter):
    submitter.groups.add(lab)

    response = edit(browser, submitter, quota_bytes="1GB")

    assert quota_of(submitter) == 50
    assert "keeps the larger quota" in words(response)


def test_a_group_that_limits_an_app_cannot_be_deleted(browser, lab, tmp_path):
    make_app(tmp_path, 'name = "licensed"\ncommand = ["true"]').groups.add(lab)

    response = browser.post(address(Group, "delete", lab.pk), {"post": "yes"})

    assert "“licensed” is limited to this group" in words(response)
    assert Group.objects.exists()


def test_a_bulk_edit_changes_only_what_is_filled_in(browser, submitter, outsider, admin):
    act(browser, "change_allowances", [submitter, outsider], share="2.5", translator="1")

    assert [(s.share, s.scripts, quota_of(s)) for s in (submitter, outsider)] == [
        (2.5, True, 10)
    ] * 2
    assert may_translate(submitter)
    assert ("admin", {"share": [1, 2.5]}) in logged(outsider)
    assert logged(admin) == []


def test_a_bulk_edit_reaches_every_page_of_a_filtered_list(browser, submitter, outsider, lab):
    volunteer = make_submitter("volunteer", scripts=False)
    form = {"select_across": 1, "scripts": "0", "group": lab.pk}

    act(browser, "change_allowances", [submitter], "?scripts__exact=1&role=submitter", **form)

    assert set(lab.user_set.filter(scripts=False)) == {submitter, outsider}
    assert quota_of(volunteer) == 10


@pytest.mark.parametrize("form", [{"share": ""}, {"share": "0"}, {"quota_bytes": "9", "share": 2}])
def test_a_faulty_bulk_edit_changes_nothing(browser, submitter, form):
    assert "errorlist" in act(browser, "change_allowances", [submitter], **form).text
    assert logged(submitter) == []


def test_a_groups_members_are_changed_together(browser, lab, submitter, outsider):
    submitter.groups.add(lab)

    assert "submitter" in words(act(browser, "change_members", [lab]))
    act(browser, "change_members", [lab], quota_bytes="70GB")

    assert (quota_of(submitter), quota_of(outsider)) == (70, 10)


def test_roles_are_boxes_on_the_submitters_page(browser, submitter, admin):
    edit(browser, submitter, translator="on")
    assert may_translate(Submitter.objects.get(pk=submitter.pk))

    edit(browser, submitter, is_superuser="on", is_active="")
    edit(browser, admin, is_superuser="")
    assert submitter.is_staff
    assert submitter.is_active
    assert admin.is_superuser


def test_a_request_is_granted_once_however_often_it_is_clicked(browser, submitter, admin):
    asked = requests.ask(submitter, 40 * GB, "<b>genomes</b>")
    assert "&lt;b&gt;genomes" in browser.get(reverse("admin:index")).text

    for answer in ("grant", "grant", "decline"):
        page = browser.post(
            reverse("admin:answer-quota", args=[asked.pk]), {answer: ""}, follow=True
        )

    assert "answered already" in words(page)
    assert (quota_of(submitter), requests.pending_for(submitter)) == (40, None)
    assert told(submitter) == [("quota_granted", {"quota_bytes": 40 * GB})]
    assert told(admin) == [("quota_requested", {"username": "submitter", "wanted_bytes": 40 * GB})]
    assert logged(submitter) == [("admin", {"quota_bytes": [10 * GB, 40 * GB]})]


def test_granting_never_lowers_a_quota(submitter, admin, lab):
    asked = requests.ask(submitter, 20 * GB, "")
    submitter.groups.add(lab)

    requests.grant(asked, actor=admin)

    assert quota_of(submitter) == 50


def test_one_request_is_open_at_a_time_and_another_may_follow_a_no(browser, submitter):
    asked = requests.ask(submitter, 20 * GB, "")
    with pytest.raises(Refusal, match="asked already"):
        requests.ask(submitter, 30 * GB, "")

    act(browser, "decline", [asked])

    assert (quota_of(submitter), told(submitter)[0][0]) == (10, "quota_declined")
    assert requests.ask(submitter, 15 * GB, "") == requests.pending_for(submitter)


@pytest.mark.parametrize("wanted", [10 * GB, 2**64])
def test_a_request_must_be_for_more_and_within_reason(submitter, wanted):
    with pytest.raises(Refusal, match="Ask for more than the 10"):
        requests.ask(submitter, wanted, "")


def test_a_size_is_typed_left_to_right_in_every_language(browser, submitter):
    form = browser.get(address(Submitter, "change", submitter.pk)).context["adminform"].form

    assert 'dir="ltr"' in str(form["quota_bytes"])
