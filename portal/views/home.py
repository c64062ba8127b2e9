"""The front page: what the site is for a visitor, and the dashboard for an account."""

from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.db.models import Count, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from portal.views.base import site_url
from portal.views.batch_list import rows_of
from scheduler.admission import approval
from scheduler.batches.models import ENDED, Batch
from scheduler.hosts.models import Host
from scheduler.site.models import Article, SiteSettings
from scheduler.submitters import quota
from scheduler.submitters.models import Submitter

UNDER_WAY, ENDED_LATELY, NEWS = 10, 5, 3
"""How many of each the dashboard shows."""


@login_not_required
@require_safe
def index(request: HttpRequest) -> HttpResponse:
    news = Article.objects.published(timezone.now())
    context: dict[str, Any] = {
        "pool": Host.objects.online().aggregate(hosts=Count("pk"), cpus=Sum("cpus"))
    }
    if isinstance(request.user, Submitter):
        context |= _dashboard(request.user) | {"news": news[:NEWS]}
        return render(request, "home/dashboard.html", context)
    context |= {"news": news.filter(public=True)[:NEWS], "site": SiteSettings.load()}
    context["site_url"] = site_url(request)
    return render(request, "home/welcome.html", context)


def _dashboard(user: Submitter) -> dict[str, Any]:
    mine = Batch.objects.owned_by(user).defer("prepared")
    unfinished = mine.exclude(state__in=ENDED)
    ended = mine.filter(state__in=ENDED).order_by("-finished_at")
    shown = rows_of(unfinished.order_by("-pk")[:UNDER_WAY], user)
    return {
        "under_way": shown,
        "more": unfinished.count() - len(shown),
        "ended": rows_of(ended[:ENDED_LATELY], user),
        "ledger": quota.current(user.pk),
        "has_asked": not user.may_submit and approval.pending_for(user),
    }
