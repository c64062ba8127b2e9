from django.contrib import messages
from django.db.models import OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from portal.forms.webhooks import WebhookForm
from portal.snippets.account import for_webhook
from portal.views.base import SignedIn, site_url
from scheduler.errors import Refusal
from scheduler.webhooks import addresses, endpoints
from scheduler.webhooks.models import Delivery

DELIVERIES_SHOWN = 30


def index(request: SignedIn) -> HttpResponse:
    """A GET with the form's fields gives the lines for them."""
    form = WebhookForm(request.POST or request.GET or None)
    if request.method == "POST" and form.is_valid():
        try:
            return redirect("webhook", endpoints.add(request.user, **form.cleaned_data).pk)
        except Refusal as refusal:
            form.add_error(refusal.field or None, str(refusal))
    hosts = addresses.allowed_hosts()
    example = f"https://{hosts[0].lstrip('.') if hosts else 'example.org'}/hook"
    form.fields["url"].widget.attrs["placeholder"] = example
    url, events = (form["url"].value() or "").strip() or example, form["events"].value()
    latest = Delivery.objects.filter(webhook=OuterRef("pk")).order_by("-pk").values("state")[:1]
    context = {
        "form": form,
        "hosts": hosts,
        "states": Delivery.State.choices,
        "webhooks": request.user.webhooks.annotate(latest=Subquery(latest)).order_by("pk"),
        "snippets": for_webhook(site_url(request), url, list(map(str, events))),
    }
    return render(request, "webhooks/list.html", context)


@never_cache
@require_safe
def detail(request: SignedIn, pk: int) -> HttpResponse:
    webhook = get_object_or_404(request.user.webhooks, pk=pk)
    deliveries = list(webhook.deliveries.order_by("-pk")[:DELIVERIES_SHOWN])
    is_busy = any(not delivery.tries for delivery in deliveries)
    context = {"webhook": webhook, "deliveries": deliveries, "seconds": 2 if is_busy else 10}
    return render(request, "webhooks/detail.html", context)


@require_POST
def send_test(request: SignedIn, pk: int) -> HttpResponse:
    endpoints.send_test(get_object_or_404(request.user.webhooks, pk=pk))
    return redirect("webhook", pk)


@require_POST
def remove(request: SignedIn, pk: int) -> HttpResponse:
    endpoints.remove(get_object_or_404(request.user.webhooks, pk=pk))
    messages.success(request, _("Removed the webhook."))
    return redirect("webhooks")
