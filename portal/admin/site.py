from typing import Any

from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.utils.decorators import method_decorator
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext_lazy as _

from portal.admin import menu, overview, usage


class AdminSite(admin.AdminSite):
    site_header = site_title = _("Batchyard administration")

    def get_urls(self) -> list[Any]:
        view = self.admin_view
        return [
            path("usage/", view(usage.index), name="usage"),
            path("answer/quota/<int:pk>/", view(overview.answer_quota), name="answer-quota"),
            path("answer/access/<int:pk>/", view(overview.answer_access), name="answer-access"),
            *super().get_urls(),
        ]

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        context = super().each_context(request)
        return context | {"menu": menu.sections(request, context["available_apps"])}

    def index(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return overview.index(request)

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> Any:
        return redirect("admin:index")

    @method_decorator(login_not_required)
    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """Django's own form would get round the second factor and the limit on attempts."""
        wanted = request.GET.get("next", "")
        if not url_has_allowed_host_and_scheme(wanted, allowed_hosts=None):
            wanted = reverse("admin:index")
        if not request.user.is_authenticated:
            return redirect_to_login(wanted)
        if not self.has_permission(request):
            raise PermissionDenied
        return redirect(wanted)

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return redirect("password")
