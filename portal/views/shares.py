from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from portal.charts.shares import draw
from portal.views.base import SignedIn
from scheduler.regulation import statements

LABELS = {"3h": _("3 hours"), "day": _("Day"), "week": _("Week"), "month": _("Month")}


@require_safe
def index(request: SignedIn) -> HttpResponse:
    asked = request.GET.get("span", "")
    span = asked if asked in statements.SPANS else statements.DEFAULT_SPAN
    statement = statements.of(request.user, span, timezone.now())
    context = {
        "statement": statement,
        "spans": LABELS.items(),
        "chart": draw(statement),
        "entitled_hours": statement.entitled / 3600,
        "received_hours": statement.received / 3600,
        "percent": round(100 * statement.received / statement.entitled)
        if statement.entitled
        else None,
    }
    return render(request, "account/share.html", context)
