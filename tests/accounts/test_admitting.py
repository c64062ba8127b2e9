import re

import pytest
from django.test import Client

from scheduler.admission import approval, ending, invitations
from scheduler.admission.models import AccessRequest, Invitation
from scheduler.errors import Conflict
from scheduler.site.models import SiteSettings
from scheduler.submitters.models import Submitter
from tests.accounts.conftest import in_days, sign_in, sign_up, signed_in
from tests.factories import make_batch, make_submitter
from tests.pages.reading import queries, words

INVITATIONS, REQUESTS = "/admin/scheduler/invitation/", "/admin/scheduler/accessrequest/"


def accept(account, path):
    client = signed_in(account)
    client.post(client.get(path).url)
    account.refresh_from_db()


def test_signing_up_makes_a_volunteer(client, site):
    sign_up(client, "newcomer")

    assert not client.get("/account/").context["user"].may_submit


def test_new_accounts_get_the_sites_share(client, site):
    SiteSettings.load()
    SiteSettings.objects.update(default_share=3)

    sign_up(client, "newcomer")

    assert Submitter.objects.get(username="newcomer").share == make_submitter("added").share == 3


@pytest.mark.parametrize(
    "typed",
    [{"username": "Volunteer"}, {"username": "a@b.org"}, {"email": "VOLUNTEER@example.org"}],
)
def test_name_or_address_that_could_be_anothers_is_refused(client, volunteer, typed):
    assert sign_up(client, "newcomer", **typed).context["form"].errors.keys() == typed.keys()


def test_closed_site_makes_no_account(client, submitter):
    SiteSettings.objects.update(open_signup=False)

    assert "needs an invitation" in words(sign_up(client, "newcomer"))
    assert Submitter.objects.count() == 1


@pytest.mark.parametrize(("answer", "code"), [("approve", "granted"), ("decline", "declined")])
def test_request_for_access_is_told_once_and_answered(volunteer, admin, console, answer, code):
    for why in ("Fits.", "<b>Growth fits.</b>"):
        signed_in(volunteer).post("/account/access/", {"why": why})
    assert "&lt;b&gt;Growth fits." in console.get(REQUESTS).text

    click = {"action": answer, "_selected_action": approval.pending_for(volunteer).pk}
    console.post(REQUESTS, click)
    console.post(REQUESTS, click)

    volunteer.refresh_from_db()
    assert [notice.code for notice in admin.notices.all()] == ["access_requested"]
    assert [notice.code for notice in volunteer.notices.all()] == [f"access_{code}"]
    assert volunteer.may_submit == (answer == "approve")
    assert not AccessRequest.objects.exists()


def test_link_admits_a_newcomer_to_a_closed_site(client, console):
    SiteSettings.objects.update(open_signup=False)
    last_day = in_days(90).date()
    terms = {"group": "Physics 1", "quota_bytes": "2GB", "scripts": "on", "fate": "delete"}
    page = console.post(f"{INVITATIONS}add/", terms | {"ends_at": last_day, "expires_at": last_day})
    path, secret = re.search(r"(/join/(\w+)/)", page.text).groups()

    assert "Physics 1" in words(client.get(path, follow=True))
    sign_up(client, "student")

    student = Submitter.objects.get(groups__name="Physics 1")
    assert (student.quota_bytes, student.fate) == (2 * 10**9, "delete")
    assert student.ends_at.date() == last_day
    assert make_batch(student).state == "active"
    assert secret not in str(list(Invitation.objects.values()))
    assert "student" in words(console.get(f"{INVITATIONS}{Invitation.objects.get().pk}/change/"))


def test_link_waits_while_a_volunteer_signs_in(client, volunteer, invite):
    approval.ask(volunteer, "Fits.")
    client.get(invite(ends_at=in_days(30)))

    sign_in(client, "volunteer")
    client.post("/join/")

    volunteer.refresh_from_db()
    assert volunteer.may_submit
    assert volunteer.ends_at
    assert not AccessRequest.objects.exists()


@pytest.mark.parametrize("is_admin", [False, True])
def test_link_takes_nothing_from_a_submitter(invite, is_admin):
    account = make_submitter("established", admin=is_admin, quota_bytes=10**12)

    accept(account, invite(quota_bytes=1, ends_at=in_days(1), fate="delete"))

    assert (account.quota_bytes, account.scripts, account.is_superuser) == (10**12, True, is_admin)
    assert (account.ends_at, account.fate) == (None, "keep")
    assert account.groups.get().name == "class"


def test_link_with_no_last_day_leaves_a_volunteers_end_date(volunteer, invite, admin):
    ending.deactivate([volunteer], "delete", at=(end := in_days(3)), actor=admin)

    accept(volunteer, invite())

    assert (volunteer.ends_at, volunteer.fate) == (end, "delete")


def test_invitations_page_has_no_raw_values(console, invite):
    invite()

    page = console.get(f"{INVITATIONS}{Invitation.objects.get().pk}/change/")

    assert "Disk quota: - May run their own commands: No" in words(page)


def test_second_class_can_only_put_the_end_off(volunteer, invite):
    soon, later = in_days(10), in_days(100)

    for ends_at in (soon, later, soon, None):
        accept(volunteer, invite(ends_at=ends_at))

    assert volunteer.ends_at == later


@pytest.mark.parametrize("field", ["revoked_at", "expires_at", "ends_at"])
def test_link_that_closes_admits_nobody_who_had_opened_it(client, invite, field):
    client.get(path := invite())
    Invitation.objects.update(**{field: in_days(-1)})

    sign_up(client, "late")

    assert not Submitter.objects.get(username="late").may_submit
    assert Client().get(path).status_code == 410


def test_uses_are_counted_by_person(invite, volunteer, submitter, outsider):
    path = invite(max_uses=2)
    for account in (volunteer, volunteer, submitter):
        accept(account, path)

    with pytest.raises(Conflict):
        invitations.accept(Invitation.objects.get(), outsider)
    assert set(Invitation.objects.get().members.all()) == {volunteer, submitter}


def test_admin_revokes_a_link(client, console, invite):
    path = invite()

    console.post(INVITATIONS, {"action": "revoke", "_selected_action": Invitation.objects.get().pk})

    assert "was revoked" in words(client.get(path))


def test_lists_cost_the_same_however_long(console, invite, volunteer):
    def grow(number):
        invite(max_uses=5)
        AccessRequest.objects.create(submitter=make_submitter(f"asker-{number}"), why="Fits.")
        return [queries(console, path) for path in (INVITATIONS, REQUESTS, "/account/")]

    grow(0)

    assert grow(1) == grow(2)
