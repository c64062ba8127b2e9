"""The forms with which admins admit people and deactivate them."""

import base64
import io
from datetime import date, datetime, timedelta
from typing import Any

from django import forms
from django.core import signing
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from portal.forms.sizes import SizeField
from scheduler.admission import dates, ending, rosters
from scheduler.admission.invitations import Terms
from scheduler.errors import Refusal
from scheduler.submitters.models import Fate

ROSTER_BYTES = 2_000_000


class LastDayField(forms.DateField):
    """A day to come, which is cleaned to its last second."""

    widget = forms.DateInput({"type": "date"}, "%Y-%m-%d")

    def clean(self, value: Any) -> datetime | None:
        try:
            return (day := super().clean(value)) and dates.end_of(day)
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from refusal


def _in_two_weeks() -> date:
    return timezone.localdate() + timedelta(weeks=2)


class EndingForm(forms.Form):
    ends_at = LastDayField(
        label=_("Last day"), required=False, help_text=_("Leave empty to deactivate now.")
    )
    fate = forms.ChoiceField(
        label=_("At the end"), choices=Fate.choices, initial=Fate.KEEP, widget=forms.RadioSelect
    )
    heir = forms.ModelChoiceField(
        ending.possible_heirs().order_by("username"), label=_("Hand over to"), required=False
    )

    def clean_heir(self) -> Any:
        heir = self.cleaned_data["heir"]
        hands_over = self.cleaned_data.get("fate") == Fate.HAND_OVER
        if hands_over and not heir:
            raise forms.ValidationError(self.fields["heir"].error_messages["required"])
        if heir and not hands_over:  # Beside “delete”, this slip would lose the data.
            raise forms.ValidationError(_("Leave this empty, or choose to hand over."))
        return heir


class TermsForm(EndingForm):
    group = forms.CharField(
        label=_("Group"),
        max_length=150,
        required=False,
        help_text=_("A new name makes a new group."),
        widget=forms.TextInput({"list": "groups"}),
    )
    quota_bytes = SizeField(
        label=_("Disk quota"),
        required=False,
        help_text=_("Of each person. Leave empty for the site's default."),
    )
    scripts = forms.BooleanField(label=_("May run their own commands"), required=False)
    ends_at = LastDayField(
        label=_("Last day"), required=False, help_text=_("Leave empty for accounts with no end.")
    )
    expires_at = LastDayField(label=_("Link works until"), initial=_in_two_weeks)
    field_order = ["group", "quota_bytes", "scripts", "ends_at", "fate", "heir", "expires_at"]

    def terms(self) -> Terms:
        return Terms(**{name: self.cleaned_data[name] for name in vars(Terms())})


class InvitationForm(TermsForm):
    max_uses = forms.IntegerField(
        label=_("Most uses"),
        min_value=1,
        max_value=1_000_000,
        required=False,
        help_text=_("Leave empty for no limit."),
    )


class RosterForm(TermsForm):
    """The file travels on in ``kept``, so that what is admitted is what was previewed."""

    file = forms.FileField(
        label=_("Roster"),
        required=False,
        allow_empty_file=True,
        help_text=_(
            "CSV or xlsx, with the column “email” or “username”. The columns “name”, “group”, "
            "“quota”, “scripts” and “end date” are optional, and override the values below."
        ),
    )
    encoding = forms.ChoiceField(
        label=_("Encoding"),
        required=False,
        choices=[
            (name, name)
            for name in (
                "utf-8",
                "windows-1252",
                "windows-1250",
                "windows-1256",
                "macintosh",
                "gbk",
                "utf-16le",
            )
        ],
    )
    kept = forms.CharField(required=False, widget=forms.HiddenInput)
    field_order = ["file", "encoding", *TermsForm.field_order]

    name = ""
    plan: rosters.Plan

    def clean(self) -> None:
        content = self._content()
        if not self.errors:
            encoding = self.cleaned_data["encoding"]
            try:
                self.plan = rosters.plan(content, self.terms(), name=self.name, encoding=encoding)
            except Refusal as refusal:
                raise forms.ValidationError([str(f) for f in refusal.faults]) from refusal

    def fate_in_words(self) -> str:
        return str(Fate(self.cleaned_data["fate"]).label)

    def _content(self) -> io.BytesIO:
        if (file := self.cleaned_data.get("file")) and file.size <= ROSTER_BYTES:
            kept = signing.dumps([file.name, base64.b64encode(file.read()).decode()], salt="roster")
        else:
            kept = "" if file else self.cleaned_data.get("kept", "")
        self.data = dict(self.data.items()) | {"kept": kept}
        try:
            self.name, encoded = signing.loads(kept, salt="roster")
        except signing.BadSignature:
            raise forms.ValidationError({"file": _("Choose a file of at most 2 MB.")}) from None
        return io.BytesIO(base64.b64decode(encoded))
