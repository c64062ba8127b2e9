from datetime import timedelta

import pytest
from django.test import Client

from batchyard import wire
from scheduler.admission import ending, handing_over, invitations
from scheduler.batches.models import Batch
from scheduler.errors import Conflict, Forbidden, Refusal
from scheduler.files import uploads
from scheduler.hosts import enrolling
from scheduler.hosts.models import Host
from scheduler.site import invariants
from scheduler.submitters import quota
from scheduler.submitters.models import Submitter
from tests.accounts.conftest import act, in_days, is_signed_in, sign_in, signed_in
from tests.factories import make_batch, settle
from tests.pages.reading import words

BIG, COMMON = ("big", b"b" * 20_000), ("common", b"c" * 100)


def used(account):
    return quota.current(account.pk).used_bytes


@pytest.fixture
def leaver(submitter, host):
    """Two batches that share a file, a result of 7 bytes, a running job, a host and an upload."""
    make_batch(submitter, array="1-3", files=[BIG, COMMON], outputs=["out"])
    done, _running = host.take(2)
    host.finish(done, {"out": b"7 bytes"})
    make_batch(submitter, files=[BIG])
    Batch.objects.filter(pk=Batch.objects.last().pk).update(idempotency_key="once")
    Host.objects.update(owner=submitter)
    enrolling.issue_token("foreign", submitter)
    uploads.create(submitter, 50)
    submitter.webhooks.create(url="https://hooks.example.org/")
    return submitter


def test_deactivating_ends_everything_and_reactivating_revives_none_of_it(leaver, console, api):
    session = signed_in(leaver)

    act(console, "deactivate", leaver, asked="1", fate="keep")
    assert sign_in(Client(), "submitter").url == "/login/inactive/"
    act(console, "reactivate", leaver)

    assert not is_signed_in(session)
    assert api.get("/api/v1/me/").status_code == 401
    assert not leaver.enrolment_tokens.filter(revoked_at=None).exists()
    assert not leaver.webhooks.exists()
    assert not leaver.hosts.enrolled().exists()
    assert [batch.state for batch in leaver.batches.visible()] == ["cancelled"] * 2
    assert used(leaver) == 20_107
    sign_in(session, "submitter")
    assert is_signed_in(session)


def test_no_host_enrols_with_a_token_that_was_accepted_just_before(leaver, admin):
    token = leaver.enrolment_tokens.get()
    ending.deactivate([leaver], "keep", actor=admin)

    with pytest.raises(Forbidden):
        enrolling.enrol(token, wire.Machine(name="late", platform="linux", cpus=1, memory_bytes=1))


def test_unused_link_to_the_accounts_address_is_revoked(volunteer, admin, client):
    links = [
        invitations.issue(invitations.Terms(), in_days(7), actor=admin, email=email)[1]
        for email in (volunteer.email, "other@example.org")
    ]

    ending.deactivate([volunteer], "keep", actor=admin)

    assert [client.get(f"/join/{secret}/").status_code for secret in links] == [410, 302]


def test_consequences_come_before_the_click(leaver, console):
    page = words(act(console, "deactivate", leaver))

    assert "Batches 2 Batches still open 2 Datasets 0 Disk used 20.1 kB Hosts 1" in page
    assert Submitter.objects.get(pk=leaver.pk).is_active


def test_heir_is_charged_once_for_each_file_that_is_new_to_them(leaver, outsider, console):
    Batch.objects.filter(pk=make_batch(outsider, files=[COMMON]).pk).update(idempotency_key="once")

    act(console, "deactivate", leaver, asked="1", fate="hand_over", heir=outsider.pk)
    settle()

    assert (used(leaver), used(outsider)) == (0, 20_107)
    assert (outsider.batches.count(), outsider.hosts.enrolled().count()) == (3, 1)
    assert outsider.notices.filter(code="handed_over").count() == 1


def test_deleting_frees_every_byte(leaver, admin):
    ending.deactivate([leaver], "delete", actor=admin)
    settle()

    assert used(leaver) == 0
    assert not Batch.objects.exists()
    assert not Host.objects.enrolled().exists()


def test_interrupted_handing_over_is_sound_and_gets_finished(leaver, outsider, admin, monkeypatch):
    def only_one(batch, heir):
        if heir.batches.exists():
            raise InterruptedError
        handing_over.hand_over(batch, heir)

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):  # noqa: PT012
        patch.setattr(ending, "hand_over", only_one)
        ending.deactivate([leaver], "hand_over", outsider, actor=admin)
    assert invariants.violations() == []
    with pytest.raises(Conflict):
        ending.reactivate(leaver, actor=admin)

    ending.end_due(in_days(0))
    ending.end_due(in_days(0))

    assert (used(leaver), used(outsider)) == (0, 20_107)
    assert outsider.notices.filter(code="handed_over").count() == 1


def test_end_date_is_told_a_week_ahead_and_kept(leaver, admin):
    end = in_days(30)
    ending.deactivate([leaver], "delete", at=end, actor=admin)

    def after(days):
        ending.end_due(end + timedelta(days=days))
        leaver.refresh_from_db()
        return leaver.notices.filter(code="account_ending").count(), leaver.is_active

    assert [after(days) for days in (-8, -6, -5)] == [(0, True), (1, True), (1, True)]
    assert not after(0)[1]
    assert used(leaver) == 0


def test_all_is_kept_if_the_heir_has_gone_by_then(leaver, outsider, admin):
    ending.deactivate([leaver], "hand_over", outsider, at=in_days(1), actor=admin)
    ending.deactivate([outsider], "keep", actor=admin)

    ending.end_due(in_days(2))

    assert leaver.batches.visible().count() == 2


def test_heir_must_stay_and_may_submit(submitter, volunteer, admin):
    for heir in (None, submitter, volunteer):
        with pytest.raises(Refusal, match="stays active"):
            ending.deactivate([submitter], "hand_over", heir, actor=admin)


def test_heir_beside_delete_is_taken_for_a_slip(leaver, outsider, console):
    page = act(console, "deactivate", leaver, asked="1", fate="delete", heir=outsider.pk)

    assert "heir" in page.context["form"].errors
    assert leaver.batches.visible().count() == 2


def test_last_admin_stays_now_and_on_a_date(admin, submitter, console):
    page = act(console, "deactivate", admin, submitter, asked="1", fate="keep")
    Submitter.objects.filter(pk=admin.pk).update(ends_at=in_days(-1))
    ending.end_due(in_days(0))

    assert "The last admin cannot be deactivated" in words(page)
    assert Submitter.objects.filter(is_active=True).count() == 2
