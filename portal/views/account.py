from django.contrib.auth.views import PasswordChangeView
from django.contrib.messages.views import SuccessMessageMixin
from django.urls import reverse_lazy
from django.utils.translation import gettext_lazy as _


class ChangePassword(SuccessMessageMixin, PasswordChangeView):
    template_name = "account/password.html"
    success_url = reverse_lazy("batch-list")
    success_message = _("Your password is changed.")
