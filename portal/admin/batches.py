from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from portal.admin.base import (
    ActionsOnly,
    Logged,
    act_on_each,
    action_data,
    ago,
    ask_first,
    badge,
    exact,
    refusal_as_warning,
)
from portal.forms.durations import SecondsField
from portal.templatetags import wording
from scheduler import phrases
from scheduler.audit import log
from scheduler.batches import control, deleting
from scheduler.batches.models import Batch, BatchState
from scheduler.batches.waiting import Explainer
from scheduler.reasons import in_words
from scheduler.steps import chains
from scheduler.submitters.models import Submitter

EVENTS_SHOWN = 200


class ExtensionForm(forms.Form):
    by = SecondsField(label=_("By"), help_text=_("Such as 90m or 2d."), min_value=1, initial="1d")


@admin.register(Batch)
class BatchAdmin(ActionsOnly, Logged):
    """Everyone's batches. They change only through the actions that their submitters have."""

    list_display = ["number", "name", "submitter", "app", "status", "done", "size", "submitted"]
    list_display_links = ["name"]
    list_filter = ["state", "app"]
    search_fields = ["name", "submitter__username"]
    fields = ["submitter", "app", "status", "why", "due", "done", "size", "created_at"]
    view_on_site = False  # The portal shows a batch to its submitter alone.
    actions = ["pause", "resume", "extend", "cancel"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Batch]:
        return Batch.objects.visible().select_related("submitter", "app").defer("prepared")

    @admin.display(description="#", ordering="pk")
    def number(self, batch: Batch) -> int:
        return batch.pk

    @admin.display(description=_("state"), ordering="state")
    def status(self, batch: Batch) -> str:
        return badge(batch.state, batch.get_state_display())

    @admin.display(description=_("jobs"), ordering="total")
    def done(self, batch: Batch) -> str:
        return phrases.isolated(f"{phrases.number(batch.done)} / {phrases.number(batch.total)}")

    @admin.display(description=_("submitted"), ordering="created_at")
    def submitted(self, batch: Batch) -> str:
        return ago(batch.created_at)

    @admin.display(description=_("size of results"), ordering="output_bytes")
    def size(self, batch: Batch) -> str:
        return wording.size(batch.produced_bytes)

    @admin.display(description=_("reason"))
    def why(self, batch: Batch) -> str:
        return in_words(Explainer().reason(batch))

    @admin.display(description=_("deadline"))
    def due(self, batch: Batch) -> str:
        return exact(batch.deadline) if batch.deadline else ""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def _as_admin(self, request: HttpRequest, batches: QuerySet[Batch], act: Callable) -> None:
        def logged(batch: Batch, *, actor: Submitter) -> None:
            before = log.snapshot(batch)
            act(batch, actor=actor)
            # Its counters change by themselves meanwhile.
            chosen = {name: before[name] for name in ("state", "extended_to")}
            log.changed(batch, chosen, actor=actor)

        act_on_each(request, batches, logged)

    @admin.action(description=_("Pause"), permissions=["change"])
    def pause(self, request: HttpRequest, batches: QuerySet[Batch]) -> None:
        self._as_admin(request, batches, control.pause)

    @admin.action(description=_("Resume"), permissions=["change"])
    def resume(self, request: HttpRequest, batches: QuerySet[Batch]) -> None:
        self._as_admin(request, batches, control.resume)

    @admin.action(description=_("Extend the deadline…"), permissions=["change"])
    def extend(self, request: HttpRequest, batches: QuerySet[Batch]) -> HttpResponse | None:
        form = ExtensionForm(action_data(request))
        if not form.is_valid():
            return ask_first(self, request, batches, form, _("Extend the deadline"))
        by = timedelta(seconds=form.cleaned_data["by"])
        self._as_admin(request, batches, partial(control.extend, by=by))
        return None

    @admin.action(description=_("Cancel the jobs…"), permissions=["change"])
    def cancel(self, request: HttpRequest, batches: QuerySet[Batch]) -> HttpResponse | None:
        if not action_data(request):
            return ask_first(self, request, batches, forms.Form(), _("Cancel the jobs"))
        self._as_admin(request, batches, control.cancel)
        return None

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kw: Any) -> Any:
        events = context["original"].events.select_related("actor")
        context["events"] = events.order_by("-pk")[:EVENTS_SHOWN]
        return super().render_change_form(request, context, *args, **kw)

    def actions_for(self, batch: Batch) -> list[str]:
        other_way = "resume" if batch.state == BatchState.PAUSED else "pause"
        return [] if batch.has_ended else [other_way, "extend", "cancel"]

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Name the batches alone. Django would load and list every row below them."""
        names: list[Any] = []
        for batch in objs:
            names.append(f"{batch} ({batch.submitter}, {self.size(batch)})")
            if links := chains.dependants(batch, batch.submitter):
                text = _("Batch %(batch)d of %(owner)s depends on it, and gets no further results.")
                names.append([text % {"batch": link.number, "owner": link.owner} for link in links])
        return names, {Batch._meta.verbose_name_plural: len(objs)}, set(), []

    def delete_model(self, request: HttpRequest, obj: Batch) -> None:
        deleting.delete(obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Batch]) -> None:
        for batch in queryset:
            with refusal_as_warning(request, batch):
                deleting.delete(batch)
