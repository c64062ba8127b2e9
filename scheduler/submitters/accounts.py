"""Making accounts, finding them, and knowing a script by its token."""

from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from scheduler.audit import log
from scheduler.errors import Conflict, Forbidden, Refusal
from scheduler.files import disk
from scheduler.phrases import storable
from scheduler.site.models import SiteSettings
from scheduler.submitters.models import ApiToken, Submitter


@transaction.atomic
def create(
    username: str,
    password: str,
    *,
    admin: bool = False,
    scripts: bool = False,
    quota_bytes: int | None = None,
    share: float | None = None,
    email: str = "",
) -> Submitter:
    if Submitter.objects.filter(username__iexact=username).exists():
        text = _("There is already an account called “%(name)s”. Choose another name.")
        raise Conflict("duplicate_name", text, name=username)
    submitter = Submitter(
        username=username,
        email=email,
        is_staff=admin,
        is_superuser=admin,
        scripts=scripts,
        share=SiteSettings.load().default_share if share is None else share,
    )
    if quota_bytes is not None:
        submitter.quota_bytes = quota_bytes
    submitter.set_password(password)
    try:
        submitter.full_clean()
    except ValidationError as error:
        field, [problem, *_others] = next(iter(error.message_dict.items()))
        raise Refusal("invalid", "%(key)s: %(problem)s", key=field, problem=problem) from error
    submitter.save()
    return submitter


def describe(submitter: Submitter, **fields: str) -> None:
    """Store what people say of themselves, and nothing that an admin has changed meanwhile."""
    log.update(Submitter.objects.filter(pk=submitter.pk), actor=submitter, **fields)


def with_email(email: str) -> QuerySet[Submitter]:
    """Admins may give several accounts one address."""
    return Submitter.objects.filter(email__iexact=email).exclude(email="")


def known_as(typed: str) -> Submitter | None:
    """The one account that has this name, or else this address."""
    everyone = Submitter.objects.all()
    by_name = everyone.filter(username=typed), everyone.filter(username__iexact=typed)
    for accounts in (*by_name, with_email(typed)):
        if len(found := accounts[:2]) == 1:
            return found[0]
    return None


def require_approved(submitter: Submitter) -> None:
    if not submitter.may_submit:
        text = _("Your account is a volunteer's. To submit, ask for access on your dashboard.")
        raise Forbidden("not_approved", text)


def issue_token(submitter: Submitter, name: str) -> str:
    """Make an API token and return its secret, which cannot be read again."""
    return ApiToken.issue(submitter=submitter, name=storable(name, 100))[1]


def token_for(secret: str) -> ApiToken | None:
    tokens = ApiToken.matching(secret).filter(submitter__is_active=True)
    token = tokens.select_related("submitter").first()
    now = timezone.now()
    # To the hour, so that a script which polls does not write each time.
    if token and (not token.last_used_at or token.last_used_at < now - timedelta(hours=1)):
        with disk.unless_full():
            ApiToken.objects.filter(pk=token.pk).update(last_used_at=now)
    return token
