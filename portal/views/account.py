"""The pages of one's own account."""

from copy import copy
from typing import Any

from allauth.decorators import rate_limit
from allauth.mfa.utils import is_mfa_enabled
from allauth.socialaccount.models import SocialAccount
from django.contrib import messages
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.contrib.auth.views import PasswordChangeView
from django.contrib.messages.views import SuccessMessageMixin
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse_lazy
from django.utils.decorators import method_decorator
from django.utils.translation import gettext_lazy as _

from portal.accounts.forms import AccessForm, ProfileForm
from portal.views.base import SignedIn, refusal_as_message
from scheduler.admission import approval
from scheduler.submitters import accounts


def profile(request: SignedIn) -> HttpResponse:
    # A form that is refused still writes on its instance, and the page shows the user.
    form = ProfileForm(request.POST or None, instance=copy(request.user))
    if form.is_valid():
        accounts.describe(request.user, **form.described())
        if password := form.cleaned_data.get("password"):
            form.instance.complete_hashes(password)  # For the new address.
        messages.success(request, _("Saved."))
        return redirect("profile")
    context = {
        "form": form,
        "has_two_factor": is_mfa_enabled(request.user),
        "connections": SocialAccount.objects.filter(user=request.user).count(),
    }
    return render(request, "account/profile.html", context)


def ask_for_access(request: SignedIn) -> HttpResponse:
    if request.user.may_submit:
        return redirect("home")
    form = AccessForm(request.POST or None, instance=approval.pending_for(request.user))
    if form.is_valid():
        with refusal_as_message(request):
            approval.ask(request.user, form.cleaned_data["why"])
            messages.success(request, _("The admins have your request. You will get a notice."))
        return redirect("home")
    return render(request, "account/access.html", {"form": form})


@method_decorator(rate_limit(action="change_password"), name="post")
class ChangePassword(SuccessMessageMixin, PasswordChangeView):
    """An account that came from a provider sets its first password here."""

    request: SignedIn
    template_name = "account/password.html"
    success_url = reverse_lazy("profile")
    success_message = _("Your password is changed.")

    def get_form_class(self) -> Any:
        return PasswordChangeForm if self.request.user.has_usable_password() else SetPasswordForm
