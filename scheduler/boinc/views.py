"""The route that BOINC clients ask for work. They take any status but 200 for a broken server."""

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from scheduler.boinc import contact, hosts, replies, requests
from scheduler.errors import Refusal
from scheduler.http import bodies, rates
from scheduler.http.bearer import identified


@login_not_required
@csrf_exempt
@require_POST
def scheduler(request: HttpRequest) -> HttpResponse:
    asked = None
    try:
        asked = requests.parse(_body(request))
        reply = _answer(request, asked)
    except Refusal as refusal:
        reply = contact.refusal(refusal, asked)
    return HttpResponse(replies.write(reply), "text/xml; charset=utf-8")


def _body(request: HttpRequest) -> bytes:
    if bodies.length(request) > requests.MAX_BYTES:
        raise requests.too_large()
    start = request.read(requests.UNPROVEN_BYTES)
    if len(start) < bodies.length(request):
        hosts.token_for(requests.key_in(start))
    return start + request.read()


def _answer(request: HttpRequest, asked: requests.Request) -> replies.Reply:
    token = hosts.token_for(asked.key)
    identified.send(None, request=request, user=token.owner)
    host = hosts.known(token, asked)
    rates.admit(host or token)
    host = host or hosts.enrol(token, asked)
    base_url = settings.SITE_URL or request.build_absolute_uri("/").rstrip("/")
    return contact.answer(host, token, asked, base_url, timezone.now())
