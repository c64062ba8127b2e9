"""What the admin's pages share."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, cast

from django import forms
from django.contrib import admin, messages
from django.contrib.admin import helpers
from django.contrib.admin.utils import unquote
from django.contrib.admin.widgets import RelatedFieldWidgetWrapper
from django.contrib.contenttypes.models import ContentType
from django.core.exceptions import PermissionDenied
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import formats, timezone
from django.utils.html import format_html
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from portal.templatetags import wording
from scheduler.audit import log
from scheduler.errors import Refusal
from scheduler.submitters.models import Submitter

NAMED = 20
"""How many of the chosen rows an action's form lists."""


def actor(request: HttpRequest) -> Submitter:
    return cast(Submitter, request.user)


class Logged(admin.ModelAdmin):
    """Writes to the log of changes in place of Django's, which keeps no values."""

    list_per_page = list_max_show_all = 50
    show_facets = admin.ShowFacets.NEVER

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if not change:
            return super().save_model(request, obj, form, change)
        obj.as_it_was = log.snapshot(obj)
        self.save_changes(request, obj, form)
        return None

    def save_changes(self, request: HttpRequest, obj: Any, form: Any) -> None:
        obj.save()

    def save_formset(self, request: HttpRequest, form: Any, formset: Any, change: bool) -> None:
        """Inlines edit rows that exist. None adds or deletes one."""
        for inline in formset.forms:
            if inline.has_changed():
                with log.changing(inline.instance, actor=actor(request)):
                    inline.save()
        formset.new_objects = formset.changed_objects = formset.deleted_objects = []

    # Django calls these three once related rows are saved too, and before any is deleted.

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        log.added(obj, actor=actor(request))

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        if hasattr(obj, "as_it_was"):
            log.changed(obj, obj.as_it_was, actor=actor(request))

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        for row in queryset:
            log.deleted(row, actor=actor(request))

    def history_view(
        self, request: HttpRequest, object_id: str, extra_context: Any = None
    ) -> HttpResponse:
        if not self.has_view_or_change_permission(request):
            raise PermissionDenied
        kind = ContentType.objects.get_for_model(self.model)
        query = {"kind": kind.pk, "object_id": unquote(object_id)}
        return redirect(reverse("admin:scheduler_change_changelist", query=query))

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        """Without the icons that add, edit and delete the related row in a pop-up."""
        field = super().formfield_for_dbfield(db_field, request, **kwargs)
        if field and isinstance(field.widget, RelatedFieldWidgetWrapper):
            field.widget = field.widget.widget
        return field

    def actions_for(self, row: Any) -> list[str]:
        """The names of the list's actions that are also buttons on this row's page."""
        return []

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kw: Any) -> Any:
        if row := context["original"]:
            offered: Any = self.get_actions(request)
            buttons = [
                (name, offered[name][2]) for name in self.actions_for(row) if name in offered
            ]
            context |= {"title": str(row), "subtitle": None, "buttons": buttons}
        context["show_save_and_add_another"] = not context["original"]
        return super().render_change_form(request, context, *args, **kw)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        title = {"title": capfirst(self.opts.verbose_name_plural)}
        return super().changelist_view(request, title | (extra_context or {}))


class MadeElsewhere:
    """For rows that actions create and delete, because other rows and files depend on them."""

    def has_add_permission(self, request: HttpRequest, *args: Any) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class ActionsOnly:
    """For rows that the list's actions change, and no form."""

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return obj is None and super().has_change_permission(request)  # type: ignore[misc]


def action_data(request: HttpRequest) -> Any:
    """The data for an action's own form, or None until `ask_first` has shown it."""
    return request.POST if "asked" in request.POST else None


def ask_first(
    model_admin: admin.ModelAdmin,
    request: HttpRequest,
    queryset: QuerySet,
    form: forms.BaseForm,
    title: Any,
    *,
    explanation: Any = "",
) -> HttpResponse:
    """The page of an action's form, which posts back to the same action on the same rows."""
    count = queryset.count()
    carried = ("action", "select_across", helpers.ACTION_CHECKBOX_NAME)
    context = {
        "title": title,
        "explanation": explanation,
        "opts": model_admin.opts,
        "form": form,
        "rows": queryset[:NAMED],
        "more": max(count - NAMED, 0),
        "carried": [(name, value) for name in carried for value in request.POST.getlist(name)],
    }
    return page(request, "admin/ask_first.html", context)


def page(request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    return render(request, template, admin.site.each_context(request) | context)


@contextmanager
def refusal_as_warning(request: HttpRequest, row: Model) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        messages.warning(request, f"{row}: {refusal}")


def act_on_each(request: HttpRequest, rows: Iterable[Model], act: Callable[..., object]) -> None:
    """A row that is refused gets a warning, and does not stop the rest."""
    count = 0
    for row in rows:
        with refusal_as_warning(request, row):
            act(row, actor=actor(request))
            count += 1
    say_changed(request, count)


def say_changed(request: HttpRequest, count: int) -> None:
    """For a bulk action. The list beneath shows what became of which."""
    level = messages.SUCCESS if count else messages.WARNING
    messages.add_message(request, level, _("Changed: %(count)d.") % {"count": count})


def ago(moment: datetime) -> str:
    return wording.relative(timezone.localtime(moment))


def exact(moment: datetime) -> str:
    return formats.date_format(timezone.localtime(moment), "DATETIME_FORMAT")


def badge(state: str, label: Any) -> str:
    return format_html('<span class="state state-{}">{}</span>', state, label)


def yes_or_no(model: type[Model], name: str) -> Any:
    """A column for a boolean field. Django's icon is read out in English."""

    @admin.display(description=model._meta.get_field(name).verbose_name, ordering=name)  # type: ignore[union-attr]
    def column(row: Model) -> str:
        return badge("online", _("Yes")) if getattr(row, name) else badge("off", _("No"))

    return column


@admin.action(description=_("Revoke"), permissions=["change"])
def revoke(model_admin: admin.ModelAdmin, request: HttpRequest, credentials: QuerySet) -> None:
    valid = credentials.filter(revoked_at=None)
    say_changed(request, log.update(valid, actor=actor(request), revoked_at=timezone.now()))
