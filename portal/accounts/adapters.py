"""Where django-allauth asks what Batchyard wants."""

from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

from allauth.account.adapter import DefaultAccountAdapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest
from django.shortcuts import redirect
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from portal.accounts import joining, mail
from scheduler.admission import invitations
from scheduler.errors import Refusal
from scheduler.submitters import accounts
from scheduler.submitters.models import Submitter

OBVIOUS = {"account/messages/logged_in.txt", "account/messages/logged_out.txt"}


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    # Signing up

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return invitations.signup_is_open(joining.invitation_of(request))

    def clean_username(self, username: str, shallow: bool = False) -> str:
        if "@" in username:  # It could stand in the way of whoever has that address.
            raise self.validation_error("username_blacklisted")
        return super().clean_username(Submitter.normalize_username(username), shallow)

    def validate_unique_email(self, email: str) -> str:
        """An account's address is `Submitter.email`, whatever allauth's own table remembers."""
        if accounts.with_email(email).exists():
            raise self.validation_error("email_taken")
        return email

    def save_user(self, request: HttpRequest, user: Submitter, form: Any) -> Submitter:
        super().save_user(request, user, form, commit=False)
        user.language = get_language()  # For mail, which has no browser to ask.
        try:
            invitations.sign_up(user, joining.invitation_of(request))
        except Refusal as refusal:
            messages.error(request, str(refusal))
            raise ImmediateHttpResponse(redirect("login")) from refusal
        joining.forget(request)
        return user

    # Signing in

    def authenticate(self, request: HttpRequest, **credentials: Any) -> Submitter | None:
        typed = credentials["username"]
        username = account.username if (account := accounts.known_as(typed)) else typed
        password = credentials["password"]
        user = super().authenticate(request, username=username, password=password)
        if account and not account.is_active and account.check_password(password):
            return account  # allauth then says that it is inactive.
        return user

    def authenticate_digest(
        self, request: HttpRequest, email: str, digest: str
    ) -> Submitter | None:
        """What BOINC sends for a password. Its failures count with those of the sign-in page."""
        self.pre_authenticate(request, email=email)
        for account in accounts.with_email(email).order_by("-is_active", "pk"):
            if account.check_boinc_digest(digest):
                self._rollback_login_failed_rl_usage()
                return account
        return None

    def _get_login_attempts_cache_key(self, request: HttpRequest, **credentials: Any) -> str:
        """One count for an account. allauth has one for each Host header, name and address."""
        typed = credentials.get("username") or credentials["email"]
        return str(accounts.known_as(typed) or typed).lower()

    def is_reauthentication_required(self, **kwargs: Any) -> bool:
        """An account that has only a provider has no password to be asked for."""
        can_be_asked = bool(self.get_reauthentication_methods(self.request.user))
        return can_be_asked and super().is_reauthentication_required(**kwargs)

    def add_message(
        self,
        request: HttpRequest,
        level: int,
        message_template: str = "",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        if message_template not in OBVIOUS:
            super().add_message(request, level, message_template, *args, **kwargs)

    # Mail, which takes nothing from the request's Host header

    def get_reset_password_from_key_url(self, key: str) -> str:
        return settings.SITE_URL + urlsplit(super().get_reset_password_from_key_url(key)).path

    def send_mail(self, template_prefix: str, email: str, context: dict[str, Any]) -> None:
        site = SimpleNamespace(name="Batchyard", domain=settings.SITE_URL)
        with mail.in_language_of(context.get("user")):
            message = self.render_mail(template_prefix, email, context | {"current_site": site})
        if not mail.send([message]):
            messages.error(self.request, _("The mail could not be sent. Ask an admin for help."))
            raise ImmediateHttpResponse(redirect(self.request.path))


class ProviderAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def get_signup_form_initial_data(self, sociallogin: Any) -> dict[str, str]:
        given = super().get_signup_form_initial_data(sociallogin)
        username = (given["username"] or given["email"]).partition("@")[0]
        return given | {"username": username} | joining.suggestions(self.request)

    def save_user(self, request: HttpRequest, sociallogin: Any, form: Any = None) -> Submitter:
        sociallogin.email_addresses = []  # The account's one address is the one in the form.
        return super().save_user(request, sociallogin, form)
