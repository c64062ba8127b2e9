"""Following an invitation. The session remembers it while its holder signs up or in."""

from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache

from portal.views.base import refusal_as_message, site_url
from scheduler.admission import invitations
from scheduler.admission.models import Invitation

KEY = "invitation"


def link(request: HttpRequest, secret: str) -> str:
    return site_url(request) + reverse("invitation", args=[secret])


def invitation_of(request: HttpRequest) -> Invitation | None:
    invitation = Invitation.objects.filter(pk=request.session.get(KEY, 0)).first()
    return invitation if invitation and invitation.is_open(timezone.now()) else None


def forget(request: HttpRequest) -> None:
    request.session.pop(KEY, None)


def suggestions(request: HttpRequest) -> dict[str, str]:
    """What the roster said, for the form that makes the account."""
    invitation = invitation_of(request) or Invitation()
    return {name: value for name in ("username", "email") if (value := getattr(invitation, name))}


@login_not_required
@never_cache
def follow(request: HttpRequest, secret: str) -> HttpResponse:
    """It uses nothing up, since mail scanners follow links too."""
    invitation = Invitation.matching(secret).first()
    if not invitation or not invitation.is_open(timezone.now()):
        return render(request, "account/join.html", {"closed": invitations.closed()}, status=410)
    request.session[KEY] = invitation.pk
    return redirect("join")


@login_not_required
@never_cache
def join(request: HttpRequest) -> HttpResponse:
    if not (invitation := invitation_of(request)):
        if KEY in request.session:
            messages.error(request, str(invitations.closed()))
        forget(request)
        return redirect("home")
    user = request.user
    if request.method == "POST" and user.is_authenticated:
        forget(request)
        with refusal_as_message(request):
            invitations.accept(invitation, user)
            messages.success(request, _("You have accepted the invitation."))
        return redirect("home")
    established = user.is_authenticated and invitations.is_established(user)
    context = {"invitation": invitation, "established": established}
    return render(request, "account/join.html", context)
