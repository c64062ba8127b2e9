"""A batch's chain, on its page."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from portal.views.base import SignedIn, managed_batch, refusal_as_message
from scheduler.batches.models import Batch
from scheduler.steps import chains, feeding
from scheduler.steps.models import Step
from scheduler.steps.standing import Standings
from scheduler.submitters.models import Submitter


def section(batch: Batch, reader: Submitter) -> dict[str, Any] | None:
    if not (links := chains.around(batch, reader)):
        return None
    standings = Standings()
    is_stalled = standings.is_stalled(batch)
    step = Step.objects.with_earlier().filter(batch=batch).first() if is_stalled else None
    return {
        "links": links,
        "reason": standings.reason(batch),
        "is_stalled": is_stalled,
        "can_proceed": step and step.has_any_result,
    }


@require_POST
def proceed(request: SignedIn, pk: int) -> HttpResponse:
    batch = managed_batch(request, pk)
    with refusal_as_message(request):
        feeding.proceed(batch, actor=request.user)
    return redirect(batch)
