"""The buttons of a batch's page. What cannot be undone asks first."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.contrib.humanize.templatetags.humanize import intcomma
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_POST

from portal.forms.retry import RetryForm
from portal.snippets.batches import BatchSnippets
from portal.views.base import SignedIn, managed_batch, own_batch, refusal_as_message, site_url
from scheduler.batches import control, deleting, failures, spec
from scheduler.batches.models import Batch
from scheduler.rounds import closing
from scheduler.steps import chains
from scheduler.submitters import usage


@require_POST
def act(request: SignedIn, pk: int, action: Callable[..., object]) -> HttpResponse:
    """A button whose ``action`` needs no more than the batch."""
    batch = managed_batch(request, pk)
    with refusal_as_message(request):
        action(batch, actor=request.user)
    return redirect(batch)


def retry(request: SignedIn, pk: int) -> HttpResponse:
    """A GET gives a form for other needs, and the lines for whichever fields it names."""
    batch = managed_batch(request, pk)
    form = RetryForm(batch, request.POST if request.method == "POST" else request.GET)
    if request.method == "POST":
        with refusal_as_message(request):
            _retry(request, batch, spec.Retry.read(form.given))
            return redirect(batch)
    if not (batch.to_retry and control.can_retry(batch)):
        return redirect(batch)
    snippets = BatchSnippets(site_url(request), batch).retry(form.given)
    context = {"batch": batch, "form": form, "groups": failures.groups(batch), "snippets": snippets}
    return render(request, "batches/retry.html", context)


def _retry(request: SignedIn, batch: Batch, given: dict[str, Any]) -> None:
    was_paused = batch.paused_itself and not batch.on_trial
    if count := control.retry(batch, actor=request.user, **given):
        text = ngettext("%(count)s job will run again.", "%(count)s jobs will run again.", count)
        messages.success(request, text % {"count": intcomma(count)})
    if was_paused and not batch.paused_itself:
        messages.success(request, _("The rest of the batch goes on too."))


@require_POST
def keep(request: SignedIn, pk: int) -> HttpResponse:
    batch = managed_batch(request, pk)
    with refusal_as_message(request):
        control.keep(batch, "keep" in request.POST)
    return redirect(batch)


@require_POST
def extend(request: SignedIn, pk: int) -> HttpResponse:
    batch = managed_batch(request, pk)
    with refusal_as_message(request):
        seconds = spec.Extension.read({"by": request.POST.get("by")})["by"]
        control.extend(batch, timedelta(seconds=seconds), actor=request.user)
        messages.success(request, _("Extended the deadline."))
    return redirect(batch)


@require_POST
def put_first(request: SignedIn, pk: int) -> HttpResponse:
    batch = own_batch(request, pk)
    with refusal_as_message(request):
        control.put_first(batch)
        messages.success(request, _("This batch now goes before your others."))
    return redirect(batch)


def close(request: SignedIn, pk: int) -> HttpResponse:
    if request.method == "POST":
        return act(request, pk, closing.close)
    batch = managed_batch(request, pk)
    if not closing.can_close(batch):
        return redirect(batch)
    return _ask_first(request, "batches/close.html", batch)


def cancel(request: SignedIn, pk: int) -> HttpResponse:
    batch = managed_batch(request, pk)
    if request.method != "POST":
        return _ask_first(request, "batches/cancel.html", batch)
    with refusal_as_message(request):
        count = control.cancel(batch, actor=request.user)
        text = ngettext("Cancelled %(count)s job.", "Cancelled %(count)s jobs.", count)
        messages.success(request, text % {"count": intcomma(count)})
    return redirect(batch)


def delete(request: SignedIn, pk: int) -> HttpResponse:
    batch = managed_batch(request, pk)
    if request.method != "POST":
        freed = _frees_bytes(batch) if batch.submitter_id == request.user.pk else None
        dependants = chains.dependants(batch, request.user)
        return _ask_first(request, "batches/delete.html", batch, freed=freed, dependants=dependants)
    with refusal_as_message(request):
        deleting.delete(batch)
        messages.success(request, _("Deleted “%(name)s”.") % {"name": batch.name})
    return redirect("usage" if request.GET.get("from") == "usage" else "batch-list")


def _ask_first(request: SignedIn, template: str, batch: Batch, **more: Any) -> HttpResponse:
    snippets = BatchSnippets(site_url(request), batch)
    context = {"batch": batch, "unfinished": batch.total - batch.done, "snippets": snippets}
    return render(request, template, context | more)


def _frees_bytes(batch: Batch) -> int:
    items = usage.itemise(batch.submitter)
    return sum(item.frees_bytes for item in items if item.id == str(batch.pk))
