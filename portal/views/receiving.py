"""For a form that carries files. Its page's script may post it, and then gets only the verdict."""

from collections.abc import Callable

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from portal.views.base import SignedIn
from scheduler.errors import Refusal
from scheduler.files import multipart
from scheduler.files.intake import Intake
from scheduler.http.problems import as_refusal

Handler = Callable[[SignedIn, Intake, Refusal | None], HttpResponse]
"""It must check the CSRF token itself. A refusal says that the files did not fit."""


def handled(request: SignedIn, handle: Handler) -> HttpResponse:
    try:
        with multipart.receiving(request) as reception:
            no_room = _read_body(request)
            return handle(request, reception.intake, no_room)
    except Exception as error:  # A full disk or a cut, which leave no form to show again.
        if not (refusal := as_refusal(error)):
            raise
        return answer_unread(request, refusal, request.path)


def _read_body(request: SignedIn) -> Refusal | None:
    """If the files do not fit, read past them: a browser shows no answer until it has sent all."""
    try:
        request.POST  # noqa: B018
    except Refusal as refusal:
        request.upload_handlers = []
        return refusal
    return None


def from_script(request: SignedIn) -> bool:
    return request.headers.get("X-Requested-With") == "XMLHttpRequest"


def go_to(request: SignedIn, url: str) -> HttpResponse:
    if from_script(request):
        return HttpResponse(status=201, headers={"Location": url})
    return redirect(url)


def answer_unread(request: SignedIn, refusal: Refusal, back_to: str) -> HttpResponse:
    if from_script(request):
        return render(request, "submitting/_verdict.html", {"refusal": refusal})
    messages.error(request, str(refusal))
    return redirect(back_to)
