import pytest
from rest_framework.test import APIClient

from scheduler.errors import Refusal
from scheduler.hosts import enrolling
from scheduler.submitters import accounts
from scheduler.submitters.models import ApiToken
from tests.api.calls import refusal

REFUSED = (401, "authentication_failed")


def me(secret):
    return APIClient().get("/api/v1/me/", headers={"Authorization": f"Bearer {secret}"})


def test_a_token_is_stored_only_as_a_hash(submitter):
    secret = accounts.issue_token(submitter, "laptop")

    assert me(secret).json()["username"] == "submitter"
    assert secret[10:] not in str(ApiToken.objects.values().get())
    assert refusal(me(ApiToken.objects.get().digest)) == REFUSED


def test_revoking_a_token_leaves_the_others(submitter):
    lost, kept = (accounts.issue_token(submitter, name) for name in ("lost", "kept"))

    ApiToken.objects.get(name="lost").revoke()

    assert refusal(me(lost)) == REFUSED
    assert me(kept).status_code == 200


def test_an_inactive_account_has_neither_token_nor_session(submitter):
    secret, browser = accounts.issue_token(submitter, "laptop"), APIClient()
    browser.force_login(submitter)

    submitter.is_active = False
    submitter.save()

    assert refusal(me(secret)) == REFUSED
    assert refusal(browser.get("/api/v1/me/")) == (401, "not_authenticated")


def test_no_other_secret_is_a_token(host):
    secrets = [host.credential, enrolling.issue_token("home"), "", "é\0"]

    assert [refusal(me(secret)) for secret in secrets] == [REFUSED] * 4


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SUBMITTER", {}),
        ("two words", {}),
        ("new", {"share": 0}),
        ("new", {"share": float("nan")}),
        ("new", {"share": float("inf")}),
        ("new", {"quota_bytes": 2**70}),
    ],
)
def test_an_account_that_cannot_work_is_refused(submitter, name, options):
    with pytest.raises(Refusal):
        accounts.create(name, "password", **options)
