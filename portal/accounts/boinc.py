"""The three calls by which a BOINC client trades an address and a password for an account key."""

from collections.abc import Callable
from copy import copy
from functools import wraps

from allauth.account.adapter import get_adapter
from allauth.core import ratelimit
from allauth.mfa.utils import is_mfa_enabled
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.password_validation import MinimumLengthValidator
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_variables
from django.views.decorators.http import require_GET

from portal.views.base import site_url
from scheduler.errors import Forbidden, NotFound, Refusal
from scheduler.formats.xml import Markup, tag
from scheduler.site.models import SiteSettings
from scheduler.submitters import accounts
from scheduler.submitters.models import Submitter
from scheduler.volunteers import joining, keys

ERROR_NUMBERS = {
    "not_found": -136,
    "email_taken": -137,
    "bad_name": -188,
    "bad_email": -205,
    "wrong_password": -206,
    "signup_closed": -208,
}
OTHER_ERROR = -1


def web_rpc(answer: Callable[[HttpRequest], Markup]) -> Callable[[HttpRequest], HttpResponse]:
    """A client reads a refusal only if its status is 200."""

    @login_not_required
    @require_GET
    @never_cache
    @sensitive_variables()
    @wraps(answer)
    def view(request: HttpRequest) -> HttpResponse:
        try:
            reply = answer(request)
        except Refusal as refusal:
            number = ERROR_NUMBERS.get(refusal.code, OTHER_ERROR)
            reply = tag("error", error_num=number, error_msg=str(refusal))
        return HttpResponse(reply, "text/xml; charset=utf-8")

    return view


@web_rpc
def project_config(request: HttpRequest) -> Markup:
    return tag(
        "project_config",
        name="Batchyard",
        master_url=f"{site_url(request)}/",
        web_rpc_url_base=f"{site_url(request)}/",
        min_passwd_length=MinimumLengthValidator().min_length,
        account_creation_disabled=not SiteSettings.load().open_to_volunteers,
    )


@web_rpc
def lookup_account(request: HttpRequest) -> Markup:
    email, digest = _credentials(request)
    if account := _authenticate(request, email, digest):
        return _key_of(account)
    if not accounts.with_email(email).exists():
        raise NotFound("not_found", _("No account has this email address. Check it, or sign up."))
    text = _("The password is wrong. If it works on the website, sign in there and try again.")
    raise Forbidden("wrong_password", text)


@web_rpc
def create_account(request: HttpRequest) -> Markup:
    joining.require_open()
    email, digest = _credentials(request)
    if accounts.with_email(email).exists():
        if account := _authenticate(request, email, digest):
            return _key_of(account)
        raise joining.address_taken()
    if not ratelimit.consume(_counted(request), action="signup"):
        raise Refusal("too_many_tries", get_adapter().error_messages["rate_limited"])
    return _key_of(joining.sign_up(email, digest, request.GET.get("user_name", "")))


def _credentials(request: HttpRequest) -> tuple[str, str]:
    email, digest = (request.GET.get(name, "").strip() for name in ("email_addr", "passwd_hash"))
    joining.check_credentials(email, digest.lower())
    return email, digest.lower()


def _counted(request: HttpRequest) -> HttpRequest:
    """allauth's limits let every GET through, and these calls are GETs."""
    posted = copy(request)
    posted.method = "POST"
    return posted


def _authenticate(request: HttpRequest, email: str, digest: str) -> Submitter | None:
    try:
        return get_adapter().authenticate_digest(_counted(request), email, digest)
    except ValidationError as error:
        raise Refusal("too_many_tries", error.messages[0]) from error


def _key_of(account: Submitter) -> Markup:
    if not account.is_active:
        raise Forbidden("permission_denied", get_adapter().error_messages["account_inactive"])
    if is_mfa_enabled(account):
        text = _("This account has two-factor authentication. Copy its key from the website.")
        raise Forbidden("permission_denied", text)
    return tag("account_out", authenticator=keys.obtain(account))
