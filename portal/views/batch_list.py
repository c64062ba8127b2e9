"""One's own batches, and those that others have shared."""

from collections.abc import Iterable
from typing import NamedTuple

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from portal.views.base import SignedIn, page_of
from scheduler.batches.models import Batch, BatchState
from scheduler.batches.waiting import Explainer
from scheduler.phrases import storable
from scheduler.reasons import Reason
from scheduler.regulation import forecasting
from scheduler.submitters.models import Submitter


class Row(NamedTuple):
    batch: Batch
    reason: Reason | None
    forecast: forecasting.Finish | None


def rows_of(batches: Iterable[Batch], reader: Submitter) -> list[Row]:
    explainer = Explainer(reader)
    explainer.prefetch(batches := list(batches))
    return [Row(batch, explainer.reason(batch), forecasting.of(batch)) for batch in batches]


@require_safe
def index(request: SignedIn) -> HttpResponse:
    shared, state = "shared" in request.GET, request.GET.get("state", "")
    words = storable(request.GET.get("search", "").strip(), 200)
    if shared:
        batches = Batch.objects.shared_with(request.user)
    else:
        batches = Batch.objects.owned_by(request.user)
    if state in BatchState.values:
        batches = batches.filter(state=state)
    if words:
        batches = batches.filter(name__icontains=words)
    page = page_of(request, batches.defer("prepared").order_by("-pk"), 25)
    context = {
        "page": page,
        "rows": rows_of(page, request.user),
        "busy": not all(batch.has_ended for batch in page),
        "shared": shared,
        "search": words,
        "state": state,
        "states": BatchState.choices,
    }
    return render(request, "home/batches.html", context)
