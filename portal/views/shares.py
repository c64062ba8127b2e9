from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from portal import share_chart
from portal.views.base import SignedIn
from submit_api import shares

LABELS = {"3h": _("3 hours"), "day": _("Day"), "week": _("Week"), "month": _("Month")}


@require_safe
def index(request: SignedIn) -> HttpResponse:
    asked = request.GET.get("span", "")
    span = asked if asked in shares.SPANS else shares.DEFAULT_SPAN
    standing = shares.standing(request.user, span, timezone.now())
    context = {
        "standing": standing,
        "spans": LABELS.items(),
        "chart": share_chart.draw(standing),
        "entitled_hours": standing.entitled / 3600,
        "received_hours": standing.received / 3600,
        "percent": round(100 * standing.received / standing.entitled)
        if standing.entitled
        else None,
    }
    return render(request, "account/share.html", context)
