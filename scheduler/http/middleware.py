from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from scheduler.http import problems, rates


class RateMiddleware(MiddlewareMixin):
    """Holds a signed-in browser to its submitter's rate. A token is counted where it is checked."""

    def process_view(
        self, request: HttpRequest, view: Callable[..., Any], *arguments: Any
    ) -> HttpResponse | None:
        if request.path_info.startswith("/dispatch/") or not request.user.is_authenticated:
            return None
        try:
            rates.admit(request.user, getattr(getattr(view, "cls", view), "weight", 1))
        except rates.TooManyRequests as refusal:
            if request.path_info.startswith("/api/"):
                return problems.response(refusal)
            headers = {"Retry-After": refusal.retry_after}
            return HttpResponse(str(refusal), "text/plain; charset=utf-8", 429, headers=headers)
        return None
