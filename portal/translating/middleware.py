from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase
from django.utils import translation
from django.utils.cache import patch_vary_headers

from portal.translating import languages, markup, reader

FOR_MACHINES = ("/dispatch/", "/healthz", "/readyz", "/metrics")
"""Busy, and read by programs: they are answered in English, with no query spent on it."""


class ReaderMiddleware:
    """Answer in the reader's language and time zone.

    Both stay active until the request has finished, since a download is worded as it is sent.
    """

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if request.path_info.startswith(FOR_MACHINES):
            reader.deactivate()
            return self.get_response(request)
        languages.keep_fresh()
        reader.activate(request, request.user)
        response = self.get_response(request)
        markup.restore(response)
        patch_vary_headers(response, ["Accept-Language", "Cookie"])
        response.headers.setdefault("Content-Language", translation.get_language())
        return response


def follow_token(request: HttpRequest, user: object, **kwargs: object) -> None:
    """The owner of an API token is known only once the view has begun."""
    if not request.path_info.startswith(FOR_MACHINES):
        reader.activate(request, user)
