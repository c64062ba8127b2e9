from functools import cache
from typing import Any
from zoneinfo import available_timezones

from allauth.account import forms as allauth_forms
from allauth.account.adapter import get_adapter
from django import forms
from django.utils.translation import gettext_lazy as _

from portal.translating import languages
from scheduler.admission.models import AccessRequest
from scheduler.submitters import accounts
from scheduler.submitters.models import Submitter


class LoginForm(allauth_forms.LoginForm):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        login = self.fields["login"]
        login.label = login.widget.attrs["placeholder"]
        login.widget.attrs.update(autocomplete="username", autocapitalize="none", autofocus=True)

    def add_prefix(self, field_name: str) -> str:
        """Scripts and password managers know the field by Django's name for it."""
        return "username" if field_name == "login" else field_name


class ResetPasswordForm(allauth_forms.ResetPasswordForm):  # type: ignore[misc]
    def clean_email(self) -> str:
        """allauth would also mail an address that the account has given up."""
        email: str = self.cleaned_data["email"]
        self.users = list(accounts.with_email(email).filter(is_active=True))
        return email


@cache
def _zones() -> list[tuple[str, str]]:
    return [
        (zone, zone.replace("_", " ")) for zone in sorted(available_timezones() - {"localtime"})
    ]


class ProfileForm(forms.ModelForm):
    password = forms.CharField(
        label=_("Current password"),
        help_text=_("Needed only to change the email address."),
        required=False,
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "off"}),
    )
    language = forms.ChoiceField(
        label=_("Language"),
        required=False,
        choices=lambda: [("", _("Follow the browser")), *languages.available()],
    )
    time_zone = forms.ChoiceField(
        label=_("Time zone"),
        required=False,
        choices=lambda: [("", _("Follow the browser")), *_zones()],
    )
    field_order = ["first_name", "last_name", "email", "password"]

    class Meta:
        model = Submitter
        fields = ["first_name", "last_name", "email", "language", "time_zone"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.instance.has_usable_password():
            del self.fields["password"]

    def clean_email(self) -> str:
        email = self.cleaned_data["email"]
        others = accounts.with_email(email).exclude(pk=self.instance.pk)
        if "email" in self.changed_data and others.exists():
            raise get_adapter().validation_error("email_taken")
        return email

    def clean_password(self) -> str:
        """Whoever sets the address can reset the password."""
        typed, adapter = self.cleaned_data["password"], get_adapter()
        if "email" not in self.changed_data:
            return ""
        if typed and adapter.reauthenticate(self.instance, typed):
            return typed
        raise adapter.validation_error("enter_current_password")

    def described(self) -> dict[str, str]:
        return {name: self.cleaned_data[name] for name in self.Meta.fields}


class AccessForm(forms.ModelForm):
    class Meta:
        model = AccessRequest
        fields = ["why"]
        widgets = {"why": forms.Textarea({"rows": 3, "dir": "auto"})}
