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

from portal import submission_snippets
from portal.forms import steps
from portal.forms.again import AgainForm
from portal.forms.batch import BatchForm
from portal.views.base import SignedIn, readable_batch, site_url
from scheduler.apps.models import App
from scheduler.batches import drafts, submitting
from scheduler.batches.again import Earlier
from scheduler.batches.models import Batch
from scheduler.errors import Refusal
from scheduler.files import multipart
from scheduler.files.intake import Intake
from scheduler.http.problems import as_refusal
from scheduler.steps.kinds import StepKind

LATEST_SHOWN = 5


@require_safe
def choose_app(request: SignedIn) -> HttpResponse:
    if not request.user.may_submit:
        return render(request, "submitting/no_access.html")
    apps = sorted(App.objects.open_to(request.user), key=lambda app: not app.is_script)
    if steps.named_in(request.GET).keys() & steps.SOURCES:
        apps = [app for app in apps if not app.version.definition.adds_jobs]
    latest = Batch.objects.owned_by(request.user).order_by("-pk")[:LATEST_SHOWN]
    return render(
        request, "submitting/apps.html", {"apps": apps, "latest": latest} | _next_step(request)
    )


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
def again(request: SignedIn, pk: int) -> HttpResponse:
    batch = readable_batch(request, pk)
    if not request.user.may_submit:
        return redirect("app-list")
    try:
        drafts.open_app(request.user, batch.version.app.name)
    except Refusal as refusal:
        return _answer_unread(request, refusal, batch.get_absolute_url())
    return _serve(request, partial(AgainForm, Earlier(batch, request.user)))


def _serve(request: SignedIn, make_form: Callable[..., BatchForm]) -> HttpResponse:
    if request.method != "POST":
        form = make_form()
        form.initial.update(steps.initial(request.GET))
        return _show(request, form)
    try:
        with multipart.receiving(request) as reception:
            no_room = _read_body(request)
            return _handle(request, make_form, reception.intake, no_room)
    except Exception as error:  # A full disk or a cut, which leave no form to show again.
        if not (refusal := as_refusal(error)):
            raise
        return _answer_unread(request, refusal, request.path)


def _read_body(request: SignedIn) -> Refusal | None:
    """If the files do not fit, read past them: a browser shows no answer until it has sent all."""
    try:
        request.POST  # noqa: B018
    except Refusal as refusal:
        request.upload_handlers = []
        return refusal
    return None


@csrf_protect
def _handle(
    request: SignedIn, make_form: Callable[..., BatchForm], intake: Intake, no_room: Refusal | None
) -> HttpResponse:
    form, preview = make_form(request.POST, request.FILES), None
    try:
        if no_room:
            form.refuse_files(no_room)
        elif form.is_valid() and "preview" in request.POST:
            preview = submitting.preview(intake, form.submission)
        elif form.is_valid():
            batch = submitting.submit(intake, form.submission, idempotency_key=form.idempotency_key)
            if isinstance(form, AgainForm):
                _recall_if_paused(request, form.earlier.batch)
            return _go_to(request, batch.get_absolute_url())
    except Refusal as refusal:
        form.refuse(refusal)
    if not _from_script(request):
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


def _from_script(request: SignedIn) -> bool:
    return request.headers.get("X-Requested-With") == "XMLHttpRequest"


def _show(request: SignedIn, form: BatchForm, **context: Any) -> HttpResponse:
    template = "submitting/_answer.html" if _from_script(request) else "submitting/form.html"
    is_blank = not form.submission.keys() & {"app", "again", "command"}
    keys = form.submission | ({"command": "COMMAND"} if is_blank else {})
    context["snippets"] = submission_snippets.for_submission(site_url(request), keys)
    unfinished = request.user.uploads.filter(file=None).exclude(name="")[:5]
    return render(request, template, {"form": form, "unfinished": unfinished} | context)


def _go_to(request: SignedIn, url: str) -> HttpResponse:
    if _from_script(request):
        return HttpResponse(status=201, headers={"Location": url})
    return redirect(url)


def _answer_unread(request: SignedIn, refusal: Refusal, back_to: str) -> HttpResponse:
    if _from_script(request):
        return render(request, "submitting/_verdict.html", {"refusal": refusal})
    messages.error(request, str(refusal))
    return redirect(back_to)
