"""The new-batch page. Its script posts the same form, and gets back only the verdict."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_safe

from portal.forms import steps
from portal.forms.again import AgainForm
from portal.forms.batch import BatchForm
from portal.forms.pipelines import PipelineForm
from portal.forms.submissions import SubmissionForm
from portal.views import receiving
from portal.views.base import SignedIn, readable_batch, site_url
from scheduler.apps.models import SCRIPT, App
from scheduler.batches import drafts, submitting
from scheduler.batches.again import Earlier
from scheduler.batches.models import Batch
from scheduler.errors import Refusal
from scheduler.files.intake import Intake
from scheduler.steps.kinds import StepKind

MakeForm = Callable[..., SubmissionForm]

LATEST_SHOWN = 5


@require_safe
def choose_app(request: SignedIn) -> HttpResponse:
    if not request.user.may_submit:
        return render(request, "submitting/no_access.html")
    apps = sorted(App.objects.open_to(request.user), key=lambda app: not app.is_script)
    if steps.named_in(request.GET).keys() & steps.SOURCES:
        apps = [app for app in apps if not app.version.definition.hooks_that_add_jobs]
    latest = Batch.objects.owned_by(request.user).order_by("-pk")[:LATEST_SHOWN]
    context = {"apps": apps, "latest": latest, "pipeline": PipelineForm(None)}
    return render(request, "submitting/apps.html", context | _next_step(request))


def _next_step(request: SignedIn) -> dict[str, Any]:
    step = steps.named_in(request.GET)
    return {"step": step, "earlier": next(iter(step.values()), ""), "step_kinds": StepKind.choices}


@csrf_exempt  # The check reads the body, so it waits until the quota's handler is in place.
def new_batch(request: SignedIn, app: str) -> HttpResponse:
    if not request.user.may_submit:
        return redirect("app-list")
    chosen = get_object_or_404(App.objects.open_to(request.user), name=app)
    return _serve(request, partial(BatchForm, chosen))


@csrf_exempt  # As above.
def new_pipeline(request: SignedIn) -> HttpResponse:
    if not request.user.may_submit:
        return redirect("app-list")
    get_object_or_404(App.objects.open_to(request.user), name=SCRIPT)
    return _serve(request, partial(PipelineForm, None))


@csrf_exempt  # As above.
def again(request: SignedIn, pk: int) -> HttpResponse:
    batch = readable_batch(request, pk)
    if not request.user.may_submit:
        return redirect("app-list")
    try:
        drafts.open_app(request.user, batch.version.app.name)
    except Refusal as refusal:
        return receiving.answer_unread(request, refusal, batch.get_absolute_url())
    form_class = PipelineForm if batch.is_pipeline else AgainForm
    return _serve(request, partial(form_class, Earlier(batch, request.user)))


def _serve(request: SignedIn, make_form: MakeForm) -> HttpResponse:
    if request.method != "POST":
        form = make_form()
        form.initial.update(steps.initial(request.GET))
        return _show(request, form)
    return receiving.handled(request, partial(_handle, make_form=make_form))


@csrf_protect
def _handle(
    request: SignedIn, intake: Intake, no_room: Refusal | None, make_form: MakeForm
) -> HttpResponse:
    form, preview = make_form(request.POST, request.FILES), None
    try:
        if no_room:
            form.refuse_files(no_room)
        elif form.is_valid() and "preview" in request.POST:
            preview = submitting.preview(intake, form.submission)
        elif form.is_valid():
            batch = submitting.submit(intake, form.submission, idempotency_key=form.idempotency_key)
            if form.earlier:
                _recall_if_paused(request, form.earlier.batch)
            return receiving.go_to(request, batch.get_absolute_url())
    except Refusal as refusal:
        form.refuse(refusal)
    if not receiving.from_script(request):
        form.keep_files(intake)
    return _show(request, form, preview=preview, refused="preview" not in request.POST)


def _recall_if_paused(request: SignedIn, earlier: Batch) -> None:
    """It would wait for ever, and never expire."""
    if earlier.paused_itself and earlier.submitter_id == request.user.pk:
        text = format_html(
            '{} <a class="alert-link" href="{}">{}</a>',
            _("The earlier batch is still paused."),
            reverse("batch-cancel", args=[earlier.pk]),
            _("Cancel “%(name)s”?") % {"name": earlier.name},
        )
        messages.info(request, text)


def _show(request: SignedIn, form: SubmissionForm, **context: Any) -> HttpResponse:
    template = "submitting/_answer.html" if receiving.from_script(request) else form.page
    context["snippets"] = form.snippets(site_url(request))
    unfinished = request.user.uploads.filter(file=None).exclude(name="")[:5]
    return render(request, template, {"form": form, "unfinished": unfinished} | context)
