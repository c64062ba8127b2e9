from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.core.files.uploadhandler import TemporaryFileUploadHandler
from django.db import models
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.decorators import method_decorator
from django.utils.translation import gettext_lazy as _
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from modeltranslation.admin import TranslationStackedInline

from portal.admin.base import MadeElsewhere, actor, page, say_changed, yes_or_no
from portal.admin.fields import GroupsAsCheckboxes
from portal.admin.languages import InEachLanguage, label_with_language
from scheduler.apps import zipped
from scheduler.apps.models import App, Label
from scheduler.audit import log
from scheduler.errors import Refusal


class UploadForm(forms.Form):
    archive = forms.FileField(
        label=_("Zip of the app's folder"),
        help_text=_("An app that is installed already gets a new version."),
    )


class Labels(TranslationStackedInline):
    """The rows come from app.toml. Admins change their words."""

    model = Label
    fields = ["text", "help"]
    classes = ["collapse"]
    formfield_overrides = {
        models.CharField: {"widget": forms.TextInput({"class": "vLargeTextField", "dir": "auto"})}
    }
    can_delete = False

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        field = super().formfield_for_dbfield(db_field, request, **kwargs)
        if field and hasattr(db_field, "translated_field"):
            field.label = label_with_language(db_field)
        return field


@admin.register(App)
class AppAdmin(MadeElsewhere, GroupsAsCheckboxes, InEachLanguage):
    list_display = ["name", "title", "current", yes_or_no(App, "enabled"), "limited_to"]
    list_select_related = ["current"]
    ordering = ["name"]
    translated_fields = ["title", "description"]
    own_fields = ["name", "current", "enabled", "groups"]
    readonly_fields = ["name", "current"]
    inlines = [Labels]
    actions = ["enable", "disable"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[App]:
        return super().get_queryset(request).prefetch_related("groups")

    @admin.display(description=_("limited to groups"))
    def limited_to(self, app: App) -> str:
        return ", ".join(group.name for group in app.groups.all())

    def get_inlines(self, request: HttpRequest, obj: Any) -> Any:
        return self.inlines if obj and obj.labels.exists() else []

    def save_changes(self, request: HttpRequest, obj: App, form: Any) -> None:
        obj.save(update_fields=[name for name in form.changed_data if name != "groups"])

    @admin.action(description=_("Switch on"), permissions=["change"])
    def enable(self, request: HttpRequest, apps: QuerySet[App]) -> None:
        say_changed(request, log.update(apps, actor=actor(request), enabled=True))

    @admin.action(description=_("Switch off"), permissions=["change"])
    def disable(self, request: HttpRequest, apps: QuerySet[App]) -> None:
        say_changed(request, log.update(apps, actor=actor(request), enabled=False))

    def has_add_permission(self, request: HttpRequest, *args: Any) -> bool:
        return request.user.is_superuser  # Its hooks run on the server.

    # The check for CSRF reads the body, so it has to come after the choice of an upload handler.
    @method_decorator(csrf_exempt)
    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        fits = int(request.META.get("CONTENT_LENGTH") or 0) <= zipped.MAX_BYTES
        if fits:
            request.upload_handlers = [TemporaryFileUploadHandler(request)]
        return self._upload(request, fits)

    @method_decorator(csrf_protect)
    def _upload(self, request: HttpRequest, fits: bool) -> HttpResponse:
        form = UploadForm(*((request.POST, request.FILES) if request.method == "POST" else ()))
        if not fits:
            form.errors["archive"] = form.error_class([str(zipped.too_large())])
        if form.is_valid():
            try:
                return self._install(request, form.cleaned_data["archive"])
            except Refusal as refusal:
                for fault in refusal.faults:
                    form.add_error("archive", str(fault))
        context = {"title": _("Upload an app"), "form": form, "opts": self.opts}
        return page(request, "admin/scheduler/app/upload.html", context)

    def _install(self, request: HttpRequest, archive: Any) -> HttpResponse:
        began = timezone.now()
        version = zipped.install(archive.file, name=archive.name, actor=actor(request))
        if version.created_at < began:
            text = _("%(app)s is unchanged, at version %(number)d.")
        else:
            text = _("Installed %(app)s, version %(number)d.")
        messages.success(request, text % {"app": version.app.name, "number": version.number})
        return redirect("admin:scheduler_app_change", version.app_id)
