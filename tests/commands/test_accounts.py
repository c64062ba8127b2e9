import pytest
from django.core.management import CommandError

from scheduler.hosts.models import EnrolmentToken
from scheduler.submitters import accounts
from scheduler.submitters.models import Submitter


def test_adduser_prints_a_working_password_and_last_a_bare_token(manage):
    *_, password, _, token = manage("adduser", "owner")

    user = accounts.token_for(token).submitter
    assert user.check_password(password.removeprefix("Password: "))
    assert (user.username, user.is_superuser, user.scripts) == ("owner", False, False)


def test_adduser_applies_its_flags(manage):
    flags = ["--admin", "--scripts", "--quota", "2GB", "--share", "0.5", "--email", "a@example.org"]

    user = accounts.token_for(manage("adduser", "owner", *flags)[-1]).submitter

    assert (user.is_superuser, user.scripts, user.email) == (True, True, "a@example.org")
    assert (user.quota_bytes, user.share) == (2 * 10**9, 0.5)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["Submitter"], "already an account"),
        (["two words"], "username"),
        (["owner", "--quota", "lots"], "Write it like 500MB"),
        (["owner", "--quota", "99999PB"], "quota"),
        (["owner", "--share", "0"], "above 0"),
        (["owner", "--share", "nan"], "above 0"),
        (["owner", "--email", "nowhere"], "email"),
    ],
)
def test_adduser_refuses_bad_input_and_makes_nothing(manage, submitter, args, message):
    with pytest.raises(CommandError, match=message):
        manage("adduser", *args)

    assert list(Submitter.objects.all()) == [submitter]


@pytest.mark.parametrize(("flags", "pool"), [([], "home"), (["--pool", "campus"], "campus")])
def test_addhost_prints_last_a_token_that_only_enrols(manage, flags, pool):
    token = manage("addhost", *flags)[-1]

    assert EnrolmentToken.matching(token).get().pool == pool
    assert accounts.token_for(token) is None
