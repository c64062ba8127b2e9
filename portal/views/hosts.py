import json

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from portal.forms.credentials import AddHostForm
from portal.forms.preferences import PreferencesForm
from portal.views.base import SignedIn, page_of, refusal_as_message, site_url
from scheduler.gauges import loads
from scheduler.gauges.reading import neighbours
from scheduler.hosts import enrolling, preferences
from scheduler.hosts.models import Client, Host
from scheduler.hosts.peers import Peer
from scheduler.regulation.models import Regulation


@require_safe
def index(request: SignedIn) -> HttpResponse:
    hosts, mine = Host.objects.seen_by(request.user), "mine" in request.GET
    if mine:
        hosts = hosts.filter(owner=request.user)
    page = page_of(request, hosts.order_by("name", "pk"))
    shown = Host.objects.filter(pk__in=[host.pk for host in page])
    managed, tokens = shown.managed_by(request.user), enrolling.tokens_managed_by(request.user)
    context = {
        "page": page,
        "hosts": shown.with_running().order_by("name", "pk"),
        "mine": mine,
        "outlook": Regulation.load().outlook,
        "online": hosts.online().count(),
        "managed": set(managed.values_list("pk", flat=True)),
        "tokens": tokens.select_related("owner").order_by("-pk")[:50],
    }
    return render(request, "hosts/list.html", context)


@require_safe
def detail(request: SignedIn, pk: int) -> HttpResponse:
    host = get_object_or_404(Host.objects.seen_by(request.user), pk=pk)
    traits = sorted(host.traits.items())
    context = {
        "host": host,
        "peer": Peer.of(host),
        "free_cores": loads.free_cores(host),
        "neighbours": neighbours(host, request.user),
        "traits": [(name, json.dumps(value, ensure_ascii=False)) for name, value in traits],
        "outlook": Regulation.load().outlook,
    }
    return render(request, "hosts/detail.html", context)


@never_cache
def add(request: SignedIn) -> HttpResponse:
    form = AddHostForm(request.user, request.POST or None)
    if form.is_valid():
        with refusal_as_message(request):
            secret = enrolling.issue_token(form.cleaned_data["pool"], request.user)
            context = form.cleaned_data | {"secret": secret, "site_url": site_url(request)}
            return render(request, "hosts/added.html", context)
    return render(request, "hosts/add.html", {"form": form})


def edit_preferences(request: SignedIn, pk: int) -> HttpResponse:
    host = get_object_or_404(Host.objects.enrolled().managed_by(request.user), pk=pk)
    form = PreferencesForm(host, request.user, request.POST if request.method == "POST" else None)
    if not form.is_valid():
        return render(request, "hosts/preferences.html", {"host": host, "form": form})
    preferences.change(host, form.preferences())
    messages.success(request, _("Saved the preferences of “%(name)s”.") % {"name": host.name})
    return redirect("hosts")


@require_POST
def revoke(request: SignedIn, pk: int) -> HttpResponse:
    host = get_object_or_404(Host.objects.managed_by(request.user), pk=pk)
    enrolling.revoke(host, actor=request.user)
    text = _("Revoked “%(name)s”. Its jobs will run elsewhere.")
    messages.success(request, text % {"name": host.name})
    return redirect("hosts")


@require_POST
def revoke_token(request: SignedIn, pk: int) -> HttpResponse:
    token = get_object_or_404(enrolling.tokens_managed_by(request.user), pk=pk)
    enrolling.revoke(token, actor=request.user)
    messages.success(request, _("Revoked the token. Hosts that have joined with it stay."))
    if token.hosts.enrolled().filter(client=Client.BOINC).exists():
        messages.warning(request, _("BOINC clients stop, since the token is their account key."))
    return redirect("hosts")
