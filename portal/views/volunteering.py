"""The volunteer's page. Its first part, how to join, is for visitors too."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from portal.forms.volunteering import CpuLimitsForm, WorkForm
from portal.views.base import SignedIn, site_url
from scheduler.site.models import SiteSettings
from scheduler.submitters.models import Submitter
from scheduler.volunteers import credit, keys, wishes
from scheduler.volunteers.models import Volunteer

HOSTS = 20
"""How many are shown. The Hosts page has the rest."""


@login_not_required
@require_safe
def index(request: HttpRequest) -> HttpResponse:
    return _page(request)


@require_POST
def make_key(request: SignedIn) -> HttpResponse:
    keys.obtain(request.user)
    return redirect("volunteering")


@require_POST
def replace_key(request: SignedIn) -> HttpResponse:
    keys.replace(request.user)
    messages.success(request, _("The old key no longer works. Add the project again in BOINC."))
    return redirect("volunteering")


@require_POST
def choose_work(request: SignedIn) -> HttpResponse:
    form = WorkForm(request.user, request.POST)
    if not form.is_valid():
        return _page(request, work=form)
    wishes.choose_work(request.user, form.preferences())
    messages.success(request, _("Saved."))
    return redirect("volunteering")


@require_POST
def limit_cpu(request: SignedIn) -> HttpResponse:
    form = CpuLimitsForm(request.POST)
    if not form.is_valid():
        return _page(request, limits=form)
    wishes.limit_cpu(request.user, timezone.now(), **form.cleaned_data)
    messages.success(request, _("Saved."))
    return redirect("volunteering")


@never_cache
def _page(request: HttpRequest, **refused: forms.BaseForm) -> HttpResponse:
    context: dict[str, Any] = {"site": SiteSettings.load(), "site_url": site_url(request)}
    for form in refused.values():  # On a phone, the fault may be screens below.
        form.fields[next(iter(form.errors))].widget.attrs["autofocus"] = True
    if isinstance(request.user, Submitter):
        context |= _own(request.user) | refused
    return render(request, "volunteering/index.html", context)


def _own(account: Submitter) -> dict[str, Any]:
    hosts = account.hosts.enrolled().order_by("-last_seen")[:HOSTS]
    return {
        "key": keys.current(account),
        "hosts": credit.of_each(hosts),
        "total": credit.total(account.hosts.all()),
        "work": WorkForm(account),
        "limits": CpuLimitsForm(instance=Volunteer.of(account)),
    }
