from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from portal.forms.credentials import TokenForm
from portal.views.base import SignedIn, refusal_as_message, site_url
from scheduler.remote import keys
from scheduler.submitters import accounts


@never_cache
def index(request: SignedIn) -> HttpResponse:
    """A new secret is in this response alone: a redirect would mean storing it."""
    if (action := request.POST.get("submit_key")) == "revoke":
        keys.revoke(request.user)
        messages.success(request, _("Revoked “%(name)s”.") % {"name": _("BOINC submit key")})
        return redirect("tokens")
    form, secret, shown_key = TokenForm(None if action else request.POST or None), "", ""
    if action:
        with refusal_as_message(request):
            shown_key = keys.reveal(request.user)
    if form.is_valid():
        form, secret = TokenForm(), accounts.issue_token(request.user, form.cleaned_data["name"])
    context = {
        "form": form,
        "secret": secret,
        "shown_key": shown_key,
        "submit_key": keys.current(request.user),
        "site_url": site_url(request),
        "tokens": request.user.tokens.filter(revoked_at=None).order_by("-pk"),
    }
    return render(request, "account/tokens.html", context)


@require_POST
def revoke(request: SignedIn, pk: int) -> HttpResponse:
    token = get_object_or_404(request.user.tokens, pk=pk)
    token.revoke()
    messages.success(request, _("Revoked “%(name)s”.") % {"name": token.name})
    return redirect("tokens")
