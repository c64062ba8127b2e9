"""allauth's pages, where they need a change."""

from collections.abc import Callable
from typing import Any

import requests
from allauth.account import views as allauth_views
from allauth.socialaccount.helpers import render_authentication_error
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.module_loading import import_string

from portal.accounts import joining, mail
from scheduler.admission import invitations

View = Callable[..., HttpResponse]


class Login(allauth_views.LoginView):  # type: ignore[misc]
    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        is_open = invitations.signup_is_open(joining.invitation_of(self.request))
        return super().get_context_data(signup_is_open=is_open, **kwargs)


class Signup(allauth_views.SignupView):  # type: ignore[misc]
    def get_initial(self) -> dict[str, str]:
        return joining.suggestions(self.request)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(invitation=joining.invitation_of(self.request), **kwargs)


@login_not_required
def reset_password(request: HttpRequest) -> HttpResponse:
    if mail.can_send_links():
        return allauth_views.password_reset(request)
    return render(request, "account/password_reset_by_admin.html")


def deferred(name: str) -> View:
    """One of allauth's views, imported on first use: its cryptography would slow every command."""

    def view(request: HttpRequest, **kwargs: str) -> HttpResponse:
        return import_string(f"allauth.{name}")(request, **kwargs)

    return view


def of_provider(provider: str, name: str) -> View:
    """A step of signing in with a provider, if the site has that provider."""
    step = deferred(f"socialaccount.providers.{provider}.views.{name}")

    @login_not_required
    def view(request: HttpRequest, **kwargs: str) -> HttpResponse:
        if provider not in settings.SOCIALACCOUNT_PROVIDERS:
            raise Http404
        try:
            response = step(request, **kwargs)
        except requests.RequestException as error:
            return render_authentication_error(request, provider, exception=error)
        if request.method == "POST" and response.has_header("Location"):
            # Browsers hold a form's redirects to the CSP's form-action, but not a page's refresh.
            context = {"address": response["Location"]}
            return render(request, "socialaccount/leaving.html", context)
        return response

    return view
