from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from portal.views import previews
from portal.views.base import SignedIn, page_of, readable_batch
from scheduler.batches import jobs, why
from scheduler.batches.models import Job, JobState
from scheduler.dispatch.models import Attempt, OutputKind
from scheduler.packages import results
from scheduler.phrases import storable
from scheduler.trust import resting


@require_safe
def find(request: SignedIn, pk: int) -> HttpResponse:
    batch, name = readable_batch(request, pk), storable(request.GET.get("name", "").strip(), 255)
    if job := jobs.named(batch, name):
        page = reverse("job-detail", args=[pk, job.index])
        return redirect(page + (_last_failure(job) if "failure" in request.GET else ""))
    messages.warning(request, _("This batch has no job called “%(name)s”.") % {"name": name})
    return redirect(batch)


def _last_failure(job: Job) -> str:
    """Where its page has those logs, since a later attempt may have been cut short."""
    numbers = [n for n, attempt in enumerate(job.tries, 1) if resting.went_wrong(attempt)]
    return f"?attempt={numbers[-1]}#logs" if numbers else ""


@require_safe
def detail(request: SignedIn, pk: int, index: int) -> HttpResponse:
    batch = readable_batch(request, pk)
    if not (job := jobs.at(batch, index)):
        raise Http404
    attempt = _attempt_to_show(job, request.GET.get("attempt"))
    files = results.files_of([attempt]).get(attempt.pk, []) if attempt else []
    outputs = page_of(request, [f for f in files if f.output.kind == OutputKind.OUTPUT])
    live = job.state in (JobState.WAITING, JobState.RUNNING, JobState.HELD)
    context = {
        "batch": batch,
        "job": job,
        "live": live,
        "why": why.explain(batch, job, request.user) if live else None,
        "command": jobs.command_of(job),
        "params": list(batch.plan.recipe.params_of(job.params).items()),
        "has_progress": any(a.progress is not None and a.state != "accepted" for a in job.tries),
        "shown": attempt,
        "page": outputs,
        "outputs": previews.of_outputs(outputs),
        "logs": previews.logs_of(attempt, files) if attempt else [],
    }
    return render(request, "jobs/detail.html", context)


def _attempt_to_show(job: Job, number: str | None) -> Attempt | None:
    numbered = {str(n): attempt for n, attempt in enumerate(job.tries, 1)}
    return numbered.get(number or "", job.last_attempt)
