"""The editor."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.files.uploadhandler import MemoryFileUploadHandler
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _
from django.utils.translation import ngettext, to_locale
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from portal.translating import editing, exchange, languages, roles, sources, strings
from portal.translating.forms import LanguageForm, StringForm, TranslatorForm
from portal.translating.languages import Offered
from portal.views.base import SignedIn, page_of, refusal_as_message
from scheduler import phrases
from scheduler.errors import Refusal


def _editable(request: SignedIn) -> dict[str, Offered]:
    """Read anew: another process may have taken this translator's last edit a moment ago."""
    if not roles.may_translate(request.user):
        raise PermissionDenied
    languages.reload()
    offered = languages.offered()
    return {code: offered[code] for code in offered if code != settings.LANGUAGE_CODE}


def _language(request: SignedIn, code: str) -> Offered:
    if language := _editable(request).get(code):
        return language
    raise Http404


def _require_admin(request: SignedIn) -> None:
    if not request.user.is_superuser:
        raise PermissionDenied


@require_safe
def index(request: SignedIn) -> HttpResponse:
    return _overview(request)


def _overview(request: SignedIn, **bound: Any) -> HttpResponse:
    context = {
        "rows": [(o, strings.progress(strings.every(o))) for o in _editable(request).values()],
        "translators": roles.translators() if request.user.is_superuser else None,
        "language_form": LanguageForm(),
        "translator_form": TranslatorForm(),
    }
    return render(request, "translating/index.html", context | bound)


@require_POST
def add_language(request: SignedIn) -> HttpResponse:
    _editable(request)
    form = LanguageForm(request.POST)
    if form.is_valid():
        try:
            added = editing.add_language(form.cleaned_data["code"], actor=request.user)
            return redirect("translation", added.code)
        except Refusal as refusal:
            form.add_error("code", str(refusal))
    return _overview(request, language_form=form)


@require_POST
def remove_language(request: SignedIn, code: str) -> HttpResponse:
    _require_admin(request)
    with refusal_as_message(request):
        editing.remove_language(_language(request, code), actor=request.user)
    return redirect("translations")


@require_POST
def appoint(request: SignedIn) -> HttpResponse:
    _require_admin(request)
    form = TranslatorForm(request.POST)
    if not form.is_valid():
        return _overview(request, translator_form=form)
    roles.appoint(form.cleaned_data["account"], actor=request.user)
    return redirect("translations")


@require_POST
def dismiss(request: SignedIn, pk: int) -> HttpResponse:
    _require_admin(request)
    roles.dismiss(get_object_or_404(roles.translators(), pk=pk), actor=request.user)
    return redirect("translations")


@require_safe
def listing(request: SignedIn, code: str) -> HttpResponse:
    language = _language(request, code)
    every, text, show = strings.every(language), *(request.GET.get(k, "") for k in ("q", "show"))
    page = page_of(request, strings.search(every, text, show), 20)
    context = {
        "target": language,
        "progress": strings.progress(every),
        "page": page,
        "forms": [StringForm(language, string) for string in page],
        "text": text,
        "show": show,
    }
    return render(request, "translating/language.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
def edit(request: SignedIn, code: str, digest: str) -> HttpResponse:
    """The query string is the list's, to which a browser without scripts returns."""
    language = _language(request, code)
    if not (message := sources.messages().get(digest)):
        raise Http404
    form = StringForm(language, strings.one(language, message), request.POST or None)
    if saved := form.is_valid() and _save(request, language, form):
        if not request.htmx:  # type: ignore[attr-defined]
            back = reverse("translation", args=[code], query=request.GET, fragment=f"s{digest}")
            return redirect(back)
        language = _language(request, code)
        form = StringForm(language, strings.one(language, message))
    template = "_string.html" if request.htmx else "string.html"  # type: ignore[attr-defined]
    context = {"target": language, "form": form, "saved": saved}
    return render(request, f"translating/{template}", context)


def _save(request: SignedIn, language: Offered, form: StringForm) -> bool:
    try:
        if "revert" in request.POST:
            editing.revert(language, form.string.message, actor=request.user)
        else:
            editing.translate(language, form.string.message, form.typed, actor=request.user)
    except Refusal as refusal:
        for fault in refusal.faults:
            form.add_error(fault.field or "0", str(fault))
    return not form.errors


@require_safe
def export(request: SignedIn, code: str) -> HttpResponse:
    content = exchange.export(_language(request, code))
    disposition = content_disposition_header(True, f"batchyard-{to_locale(code)}.po")
    kind = "text/x-gettext-translation; charset=utf-8"
    return HttpResponse(content, kind, headers={"Content-Disposition": disposition})


@csrf_exempt  # The check reads the body, so it has to come after the upload handler is set.
@require_POST
def take_in(request: SignedIn, code: str) -> HttpResponse:
    language = _language(request, code)
    request.upload_handlers = [MemoryFileUploadHandler(request)]
    return _take_in(request, language)


@csrf_protect
def _take_in(request: SignedIn, language: Offered) -> HttpResponse:
    with refusal_as_message(request):
        if not (file := request.FILES.get("file")):
            limit = phrases.size(settings.FILE_UPLOAD_MAX_MEMORY_SIZE)
            raise Refusal("missing_file", _("Choose a .po file of up to %(limit)s."), limit=limit)
        given = exchange.read(language, file.read())
        count = editing.translate_all(language, given, actor=request.user)
        text = ngettext("%(count)d string changed.", "%(count)d strings changed.", count)
        messages.success(request, text % {"count": count})
    return redirect("translation", language.code)
