"""The admin's first page, and the answers that are given on it."""

from django.contrib import messages
from django.contrib.auth.decorators import permission_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from portal.admin.base import actor, page, refusal_as_warning
from portal.charts import throughput
from scheduler import phrases
from scheduler.admission import approval
from scheduler.admission.models import AccessRequest
from scheduler.allowances import requests
from scheduler.allowances.models import QuotaRequest
from scheduler.boinc import signing
from scheduler.site import overview, pulses

SHOWN = 10
"""Of each kind of request. The rest are on their lists."""

MAY_GRANT = "scheduler.change_submitter"


def index(request: HttpRequest) -> HttpResponse:
    now = timezone.now()
    hours, parts = overview.throughput(now), pulses.check(now)
    context = {
        "title": _("Overview"),
        "queue": overview.queue(),
        "hosts": overview.hosts(now),
        "disk": overview.disk(),
        "unsigned": [signing.warning(version) for version in signing.unsigned()],
        "parts": parts,
        "ailing": [part for part in parts if part.health != pulses.Health.ALIVE],
        "chart": throughput.draw(hours),
        "day": overview.total(hours),
    }
    if request.user.has_perm(MAY_GRANT):
        access = AccessRequest.objects.filter(submitter__is_active=True, submitter__approved=False)
        context["access_requests"] = access.select_related("submitter").order_by("pk")[:SHOWN]
        context["quota_requests"] = requests.pending()[:SHOWN]
        context["more_access"] = max(access.count() - SHOWN, 0)
        context["more_quota"] = max(requests.pending().count() - SHOWN, 0)
    return page(request, "admin/overview.html", context)


@permission_required(MAY_GRANT, raise_exception=True)
@require_POST
def answer_quota(request: HttpRequest, pk: int) -> HttpResponse:
    asked = get_object_or_404(QuotaRequest, pk=pk)
    with refusal_as_warning(request, asked):
        if "grant" in request.POST:
            requests.grant(asked, actor=actor(request))
            text = _("%(name)s now has a quota of %(quota)s.")
        else:
            requests.decline(asked, actor=actor(request))
            text = _("Declined the request of %(name)s.")
        quota = phrases.size(asked.submitter.quota_bytes)
        messages.success(request, text % {"name": asked.submitter, "quota": quota})
    return redirect("admin:index")


@permission_required(MAY_GRANT, raise_exception=True)
@require_POST
def answer_access(request: HttpRequest, pk: int) -> HttpResponse:
    if not (asked := AccessRequest.objects.filter(pk=pk).first()):
        messages.info(request, _("This request has been answered already."))
        return redirect("admin:index")
    if "grant" in request.POST:
        approval.approve(asked.submitter, actor=actor(request))
        text = _("%(name)s may now submit.")
    else:
        approval.decline(asked, actor=actor(request))
        text = _("Declined the request of %(name)s.")
    messages.success(request, text % {"name": asked.submitter})
    return redirect("admin:index")
