"""One form that changes many submitters."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.models import Group
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from portal.admin.base import action_data, actor, ask_first, say_changed
from portal.forms.sizes import SizeField
from portal.translating import roles
from scheduler.allowances import bulk, groups
from scheduler.submitters.models import MAX_SHARE, Submitter

TRANSLATOR = _("may edit translations")


def _yes_or_no(label: Any) -> forms.Field:
    choices = [("", "—"), ("1", _("Yes")), ("0", _("No"))]
    return forms.TypedChoiceField(
        label=label, choices=choices, coerce="1".__eq__, empty_value=None, required=False
    )


class AllowanceForm(forms.Form):
    quota_bytes = SizeField(label=_("disk quota"), required=False)
    share = forms.FloatField(label=_("share"), min_value=0.001, max_value=MAX_SHARE, required=False)
    scripts = _yes_or_no(_("may run their own commands"))
    translator = _yes_or_no(TRANSLATOR)
    group = forms.ModelChoiceField(
        Group.objects.order_by("name"), label=_("add to the group"), empty_label="—", required=False
    )

    def clean(self) -> None:
        if not self.has_changed():
            raise forms.ValidationError(_("Fill in at least one field."))


@admin.action(description=_("Change quota, share or rights…"), permissions=["change"])
def change_allowances(
    model_admin: admin.ModelAdmin, request: HttpRequest, chosen: QuerySet[Submitter]
) -> HttpResponse | None:
    form, by = AllowanceForm(action_data(request)), actor(request)
    if not form.is_valid():
        title, text = _("Change quota, share or rights"), _("What you leave empty stays as it is.")
        return ask_first(model_admin, request, chosen, form, title, explanation=text)
    # By id, since the list may be filtered by the very thing that changes.
    chosen = Submitter.objects.filter(pk__in=list(chosen.values_list("pk", flat=True)))
    given = {name: value for name, value in form.cleaned_data.items() if value is not None}
    if "translator" in given:
        act = roles.appoint if given.pop("translator") else roles.dismiss
        for submitter in chosen:
            act(submitter, actor=by)
    if "group" in given:
        bulk.add_to(given.pop("group"), chosen, actor=by)
    bulk.change(chosen, actor=by, **given)
    say_changed(request, chosen.count())
    keep_group_quotas(request, chosen)
    return None


def keep_group_quotas(request: HttpRequest, submitters: QuerySet[Submitter]) -> None:
    if count := groups.raise_quotas(submitters, actor=actor(request)):
        text = ngettext(
            "%(count)s account keeps the larger quota that a group gives it.",
            "%(count)s accounts keep the larger quota that a group gives them.",
            count,
        )
        messages.warning(request, text % {"count": count})
