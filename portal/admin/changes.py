"""The log of changes, which nobody can edit."""

from typing import Any

from django.contrib import admin
from django.contrib.contenttypes.models import ContentType
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.urls import NoReverseMatch, reverse
from django.utils.html import format_html
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from portal.admin import differences
from portal.admin.base import Logged, MadeElsewhere, exact
from scheduler.audit.models import Change
from scheduler.submitters.models import Submitter

SERVER = _("the server")


class KindFilter(admin.SimpleListFilter):
    title = Change._meta.get_field("kind").verbose_name
    parameter_name = "kind"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        kinds = ContentType.objects.filter(Exists(Change.objects.filter(kind=OuterRef("pk"))))
        return sorted(((str(kind.pk), kind.name) for kind in kinds), key=lambda pair: pair[1])

    def has_output(self) -> bool:
        return True  # Or Django would ignore it while the log is empty.

    def queryset(self, request: HttpRequest, queryset: QuerySet[Change]) -> QuerySet[Change]:
        if not (kind := self.value()):
            return queryset
        known = kind in dict(self.lookup_choices)
        return queryset.filter(kind=int(kind)) if known else queryset.none()


class ActorFilter(admin.SimpleListFilter):
    """Admins alone, since everyone may have changed something. The search finds the others."""

    title = _("who")
    parameter_name = "who"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        staff = Submitter.objects.filter(is_staff=True).order_by("username")
        return [*((str(user.pk), user.username) for user in staff), ("server", SERVER)]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Change]) -> QuerySet[Change]:
        if (who := self.value() or "") not in dict(self.lookup_choices):
            return queryset
        return queryset.filter(actor=None if who == "server" else int(who))


@admin.register(Change)
class ChangeAdmin(MadeElsewhere, Logged):
    list_display = fields = ("when", "who", "what", "details")
    list_display_links = None
    list_filter = [KindFilter, ActorFilter, "action", "at"]
    search_fields = ["label", "actor__username"]
    actions = None

    def get_queryset(self, request: HttpRequest) -> QuerySet[Change]:
        return super().get_queryset(request).prefetch_related("actor")

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    @admin.display(description=_("when"))
    def when(self, change: Change) -> str:
        return exact(change.at)

    @admin.display(description=_("who"))
    def who(self, change: Change) -> str:
        return str(change.actor or SERVER)

    @admin.display(description=_("what"))
    def what(self, change: Change) -> str:
        kind = ContentType.objects.get_for_id(change.kind_id)
        name = format_html("<bdi>{}</bdi>", change.label)
        if change.action != Change.Action.DELETED and (address := _address(kind, change)):
            name = format_html('<a href="{}">{}</a>', address, name)
        html = '{} <br><span class="quiet">{} · {}</span>'
        return format_html(html, name, capfirst(kind.name), change.get_action_display())

    @admin.display(description=_("details"))
    def details(self, change: Change) -> str:
        model = ContentType.objects.get_for_id(change.kind_id).model_class()
        context = {"differences": differences.worded(model, change.fields)}
        return render_to_string("admin/scheduler/change/differences.html", context)


def _address(kind: ContentType, change: Change) -> str:
    try:
        return reverse(f"admin:{kind.app_label}_{kind.model}_change", args=[change.object_id])
    except NoReverseMatch:
        return ""
