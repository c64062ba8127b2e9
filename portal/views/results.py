"""Downloads and packages."""

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from portal.views import previews
from portal.views.base import SignedIn, managed_batch, readable_batch, refusal_as_message
from scheduler.http import downloads
from scheduler.packages import building, results


@require_safe
def output(request: SignedIn, pk: int, file: int) -> HttpResponseBase:
    """Always a sandboxed attachment. An image has its own type, so that <img> can show it."""
    found = get_object_or_404(results.outputs_of(readable_batch(request, pk)), pk=file)
    return downloads.output(request, found, previews.image_type(found) or downloads.BYTES)


@require_safe
def outputs_zip(request: SignedIn, pk: int) -> HttpResponseBase:
    return downloads.everything(request, readable_batch(request, pk), logs="logs" in request.GET)


@require_safe
def results_csv(request: SignedIn, pk: int) -> HttpResponseBase:
    return downloads.results_table(request, readable_batch(request, pk), for_excel=True)


@require_safe
def provenance(request: SignedIn, pk: int) -> HttpResponseBase:
    batch = readable_batch(request, pk)
    with refusal_as_message(request):
        return downloads.provenance_of(request, batch, request.user)
    return redirect(batch)


@require_safe
def package_zip(request: SignedIn, pk: int, number: int) -> HttpResponseBase:
    package = get_object_or_404(readable_batch(request, pk).packages, number=number)
    return downloads.package(request, package)


@require_POST
def package_now(request: SignedIn, pk: int) -> HttpResponse:
    batch = managed_batch(request, pk)
    with refusal_as_message(request):
        if not building.request(batch):
            messages.info(request, _("Every result so far is in a package already."))
    return redirect(batch)
