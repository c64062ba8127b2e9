"""Approving people, and deactivating them."""

from typing import Any

from allauth.mfa.models import Authenticator
from django import forms
from django.contrib import admin
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils.translation import gettext_lazy as _

from portal.admin.admission_forms import EndingForm
from portal.admin.base import (
    ActionsOnly,
    Logged,
    MadeElsewhere,
    act_on_each,
    action_data,
    actor,
    ask_first,
    say_changed,
)
from scheduler.admission import approval, belongings, ending
from scheduler.admission.models import AccessRequest
from scheduler.audit import log
from scheduler.errors import Refusal
from scheduler.submitters.models import Submitter


@admin.register(AccessRequest)
class AccessRequestAdmin(MadeElsewhere, ActionsOnly, Logged):
    change_list_template = "admission/requests.html"
    list_display = ["submitter", "email", "why", "created_at", "answer"]
    list_display_links = None
    list_select_related = ["submitter"]
    ordering = ["pk"]
    actions = ["approve", "decline"]

    @admin.display(description=_("email address"))
    def email(self, row: AccessRequest) -> str:
        return row.submitter.email

    @admin.display(description=_("Answer"))
    def answer(self, row: AccessRequest) -> str:
        return render_to_string("admission/_answer.html", {"row": row})

    @admin.action(description=_("Approve"), permissions=["change"])
    def approve(self, request: HttpRequest, rows: QuerySet[AccessRequest]) -> None:
        for row in rows:
            approval.approve(row.submitter, actor=actor(request))
        say_changed(request, len(rows))

    @admin.action(description=_("Decline"), permissions=["change"])
    def decline(self, request: HttpRequest, rows: QuerySet[AccessRequest]) -> None:
        for row in rows:
            approval.decline(row, actor=actor(request))
        say_changed(request, len(rows))


@admin.action(description=_("Let them submit"), permissions=["change"])
def approve(_admin: Any, request: HttpRequest, accounts: QuerySet[Submitter]) -> None:
    volunteers = list(accounts.filter(approved=False))
    for account in volunteers:
        approval.approve(account, actor=actor(request))
    say_changed(request, len(volunteers))


@admin.action(description=_("Deactivate, now or on a date…"), permissions=["change"])
def deactivate(
    model_admin: admin.ModelAdmin, request: HttpRequest, accounts: QuerySet[Submitter]
) -> HttpResponse | None:
    form = EndingForm(action_data(request))
    if form.is_valid():
        chosen, given = list(accounts), form.cleaned_data
        try:
            ending.deactivate(
                chosen, given["fate"], given["heir"], at=given["ends_at"], actor=actor(request)
            )
        except Refusal as refusal:
            form.add_error(refusal.field or None, str(refusal))
        else:
            say_changed(request, len(chosen))
            return None
    consequences = render_to_string(
        "admission/_consequences.html", {"has": belongings.of(accounts)}
    )
    return ask_first(
        model_admin, request, accounts, form, _("Deactivate"), explanation=consequences
    )


@admin.action(description=_("Reactivate, or drop the end date"), permissions=["change"])
def reactivate(_admin: Any, request: HttpRequest, accounts: QuerySet[Submitter]) -> None:
    act_on_each(request, accounts.exclude(is_active=True, ends_at=None), ending.reactivate)


@admin.action(description=_("Turn off two-factor authentication"), permissions=["change"])
def turn_off_two_factor(
    model_admin: admin.ModelAdmin, request: HttpRequest, accounts: QuerySet[Submitter]
) -> HttpResponse | None:
    """For someone who has lost both their phone and their recovery codes."""
    if not action_data(request):
        title = _("Turn off two-factor authentication")
        return ask_first(model_admin, request, accounts, forms.Form(), title)
    protected = list(accounts.filter(pk__in=Authenticator.objects.values("user")))
    with transaction.atomic():
        for account in protected:
            Authenticator.objects.filter(user=account).delete()
            log.noted(account, {"two_factor": [True, False]}, actor=actor(request))
    say_changed(request, len(protected))
    return None


ACTIONS: list[Any] = [approve, deactivate, reactivate, turn_off_two_factor]
"""For the list of submitters."""
