"""For supervisors, load balancers and Prometheus, so nothing here is translated."""

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import Error
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client.exposition import choose_encoder

from scheduler.site import readiness, schema
from scheduler.site.metrics import SiteMetrics
from scheduler.submitters import accounts


def _fault() -> str:
    try:
        return "" if schema.is_migrated() else "the database is not migrated"
    except Error:
        return "the database does not answer"


@login_not_required
@never_cache
@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    fault = _fault()
    return HttpResponse(f"{fault or 'ok'}\n", "text/plain", status=503 if fault else 200)


@login_not_required
@never_cache
@require_safe
def readyz(request: HttpRequest) -> HttpResponse:
    parts = readiness.check()
    down = readiness.down(parts)
    answer = {"ready": not down, "down": down, "parts": parts}
    return JsonResponse(answer, status=503 if down else 200)


@login_not_required
@never_cache
@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    if not _may_read_metrics(request):
        text = "Send an admin's API token, or BATCHYARD_METRICS_TOKEN, as a bearer token.\n"
        return HttpResponse(text, "text/plain", status=401, headers={"WWW-Authenticate": "Bearer"})
    encode, content_type = choose_encoder(request.headers.get("Accept", ""))
    return HttpResponse(encode(SiteMetrics(timezone.now())), content_type)


def _may_read_metrics(request: HttpRequest) -> bool:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not (secret := secret.strip()):
        return False
    if constant_time_compare(secret, settings.METRICS_TOKEN):
        return True
    token = accounts.token_for(secret)
    return bool(token and token.submitter.is_superuser)
