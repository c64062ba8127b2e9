"""Accounts that have single permissions, and are no admins."""

import pytest
from django.contrib.auth.models import Permission
from django.test import Client

from scheduler.submitters.models import Submitter
from tests.admin.doing import act, address, edit, words
from tests.factories import make_submitter


@pytest.fixture
def staff(site):
    account = make_submitter("staff")
    Submitter.objects.filter(pk=account.pk).update(is_staff=True)
    account.user_permissions.add(Permission.objects.get(codename="change_submitter"))
    return account


@pytest.fixture
def desk(staff):
    client = Client()
    client.force_login(staff)
    return client


def test_staff_cannot_act_on_an_admin(desk, admin, submitter):
    make_submitter("second-admin", admin=True)

    act(desk, "deactivate", [admin, submitter], fate="keep")

    assert (admin.is_active, submitter.is_active) == (True, False)
    assert desk.get(f"{address(Submitter)}{admin.pk}/password/").status_code == 404


def test_staff_cannot_make_an_admin(desk, submitter):
    edit(desk, submitter, is_superuser="on", is_staff="on", first_name="Edited")

    assert submitter.first_name == "Edited"
    assert (submitter.is_superuser, submitter.is_staff) == (False, False)


def test_an_admin_sees_their_permissions_and_can_shut_them_out(browser, desk, staff):
    assert "staff" in words(browser.get(address(Submitter) + "?role=admin"))
    assert "Can change submitter" in words(browser.get(address(Submitter, "change", staff.pk)))

    edit(browser, staff, first_name="Edited")
    assert desk.get("/admin/").status_code == 200

    edit(browser, staff, is_staff=None)
    assert desk.get("/admin/", follow=True).status_code == 403
