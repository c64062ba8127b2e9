from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any, cast

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from batchyard.units import format_size
from portal.admin.base import MadeElsewhere
from portal.forms.durations import SecondsField
from scheduler.batches import control, deleting
from scheduler.batches.models import Batch, BatchEvent
from scheduler.batches.waiting import Explainer
from scheduler.errors import Refusal
from scheduler.reasons import in_words
from scheduler.submitters.models import Submitter


class ExtensionForm(forms.Form):
    by = SecondsField(label=_("By"), help_text=_("Such as 90m or 2d."), min_value=1, initial="1d")


class HistoryInline(MadeElsewhere, admin.TabularInline):
    model = BatchEvent
    fields = readonly_fields = ("when", "what", "who", "details")
    ordering = ["pk"]

    @admin.display(description=_("when"))
    def when(self, event: BatchEvent) -> str:
        return f"{timezone.localtime(event.at):%Y-%m-%d %H:%M:%S %Z}"

    @admin.display(description=_("what"))
    def what(self, event: BatchEvent) -> str:
        return in_words(event.reason)

    @admin.display(description=_("who"))
    def who(self, event: BatchEvent) -> str:
        return str(event.actor or "")

    @admin.display(description=_("details"))
    def details(self, event: BatchEvent) -> str:
        return format_html("<pre>{}</pre>", event.traceback)


@admin.register(Batch)
class BatchAdmin(admin.ModelAdmin):
    """Everyone's batches. They change only through the actions that their submitters have."""

    list_display = ["id", "name", "submitter", "app", "state", "total", "size", "created_at"]
    list_display_links = ["id", "name"]
    list_filter = ["state", "version__app"]
    search_fields = ["name", "submitter__username"]
    fields = ["name", "submitter", "app", "state", "why", "due", "total", "size", "created_at"]
    inlines = [HistoryInline]
    view_on_site = False  # The portal shows a batch to its submitter alone.
    actions = ["pause", "resume", "extend", "cancel"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Batch]:
        return Batch.objects.visible().select_related("submitter", "version__app")

    @admin.display(description=_("app"))
    def app(self, batch: Batch) -> str:
        return batch.version.app.name

    @admin.display(description=_("size of results"))
    def size(self, batch: Batch) -> str:
        return format_size(batch.produced_bytes)

    @admin.display(description=_("reason"))
    def why(self, batch: Batch) -> str:
        return in_words(Explainer().reason(batch))

    @admin.display(description=_("deadline"))
    def due(self, batch: Batch) -> str:
        return f"{batch.deadline:%Y-%m-%d %H:%M %Z}" if batch.deadline else ""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Batch | None = None) -> bool:
        return obj is None and super().has_change_permission(request)  # Actions, but no form.

    def _each(self, request: HttpRequest, batches: QuerySet[Batch], act: Callable) -> None:
        for batch in batches:
            try:
                act(batch)
            except Refusal as refusal:
                self.message_user(request, f"{batch}: {refusal}", messages.WARNING)

    def _as_admin(self, request: HttpRequest, batches: QuerySet[Batch], act: Callable) -> None:
        self._each(request, batches, partial(act, actor=cast(Submitter, request.user)))

    @admin.action(description=_("Pause"), permissions=["change"])
    def pause(self, request: HttpRequest, batches: QuerySet[Batch]) -> None:
        self._as_admin(request, batches, control.pause)

    @admin.action(description=_("Resume"), permissions=["change"])
    def resume(self, request: HttpRequest, batches: QuerySet[Batch]) -> None:
        self._as_admin(request, batches, control.resume)

    @admin.action(description=_("Extend the deadline…"), permissions=["change"])
    def extend(self, request: HttpRequest, batches: QuerySet[Batch]) -> HttpResponse | None:
        form = ExtensionForm(request.POST if "by" in request.POST else None)
        if not form.is_valid():
            context = {"form": form, "batches": batches, "title": _("Extend the deadline")}
            return render(
                request, "admin/extend.html", self.admin_site.each_context(request) | context
            )
        by = timedelta(seconds=form.cleaned_data["by"])
        self._as_admin(request, batches, partial(control.extend, by=by))
        return None

    @admin.action(description=_("Cancel"), permissions=["change"])
    def cancel(self, request: HttpRequest, batches: QuerySet[Batch]) -> None:
        self._as_admin(request, batches, control.cancel)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Name the batches alone. Django would load and list every row below them."""
        names = [f"{batch} ({batch.submitter}, {self.size(batch)})" for batch in objs]
        return names, {Batch._meta.verbose_name_plural: len(names)}, set(), []

    def delete_model(self, request: HttpRequest, obj: Batch) -> None:
        deleting.delete(obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Batch]) -> None:
        self._each(request, queryset, deleting.delete)
