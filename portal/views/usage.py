from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from portal.forms.quota import QuotaRequestForm
from portal.snippets.account import for_quota_request
from portal.views.base import SignedIn, page_of, site_url
from scheduler.allowances import requests
from scheduler.errors import Refusal
from scheduler.files import uploads
from scheduler.submitters import quota, usage


@require_safe
def index(request: SignedIn) -> HttpResponse:
    items = usage.itemise(request.user)
    page, total = page_of(request, items, 100), sum(item.bytes for item in items)
    context = {
        "ledger": quota.current(request.user.pk),
        "asked": requests.pending_for(request.user),
        "page": page,
        "total": total,
        "on_other_pages": total - sum(item.bytes for item in page),
    }
    return render(request, "account/usage.html", context)


@require_POST
def delete_upload(request: SignedIn, pk: UUID) -> HttpResponse:
    uploads.terminate(get_object_or_404(request.user.uploads, pk=pk))
    messages.success(request, _("Deleted the upload."))
    return redirect("usage")


def ask_for_more(request: SignedIn) -> HttpResponse:
    form = QuotaRequestForm(request.POST or None)
    if form.is_valid():
        try:
            requests.ask(request.user, **form.cleaned_data)
            return redirect("usage")
        except Refusal as refusal:
            form.add_error(refusal.field or None, str(refusal))
    context = {
        "form": form,
        "ledger": quota.current(request.user.pk),
        "snippets": for_quota_request(site_url(request), "50GB", _("More inputs")),
    }
    return render(request, "account/quota_request.html", context)
