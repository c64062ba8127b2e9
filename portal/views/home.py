from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from portal.views.base import SignedIn, page_of
from scheduler.batches.models import Batch
from scheduler.batches.waiting import Explainer
from scheduler.submitters import quota


@require_safe
def index(request: SignedIn) -> HttpResponse:
    mine = Batch.objects.owned_by(request.user).defer("prepared").order_by("-pk")
    page, explainer = page_of(request, mine, 25), Explainer()
    context = {
        "page": page,
        "rows": [(batch, explainer.reason(batch)) for batch in page],
        "busy": not all(batch.has_ended for batch in page),
        "ledger": quota.current(request.user.pk),
    }
    return render(request, "batches/list.html", context)


batches = index
