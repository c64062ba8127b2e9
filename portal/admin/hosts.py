from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from portal.admin.base import (
    ActionsOnly,
    Logged,
    MadeElsewhere,
    action_data,
    actor,
    ago,
    ask_first,
    badge,
    revoke,
    say_changed,
    yes_or_no,
)
from portal.templatetags.wording import percent, size
from scheduler import phrases
from scheduler.boinc.hosts import may_serve
from scheduler.database.tallies import Rows
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.hosts import hindrances, standing
from scheduler.hosts.models import Client, EnrolmentToken, Host, Standing
from scheduler.reasons import in_words
from scheduler.site.overview import host_states

STATES = {
    "online": pgettext_lazy("host", "online"),
    "offline": pgettext_lazy("host", "offline"),
    "drained": Standing.DRAINED.label,
    "banned": Standing.BANNED.label,
    "revoked": _("revoked"),
}


class StateFilter(admin.SimpleListFilter):
    title = pgettext_lazy("host", "state")
    parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return STATES.items()

    def queryset(self, request: HttpRequest, queryset: QuerySet[Host]) -> QuerySet[Host]:
        state = host_states(timezone.now()).get(self.value() or "")
        return queryset.filter(state) if state else queryset


class AddedOnThePortal(MadeElsewhere):
    def has_add_permission(self, request: HttpRequest, *args: Any) -> bool:
        return request.user.is_superuser

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return redirect("host-add")


class HostForm(forms.ModelForm):
    def clean_pool(self) -> str:
        host, pool = self.instance, str(self.cleaned_data["pool"])
        if host.client == Client.BOINC and host.token and not may_serve(host.token, pool):
            text = _(
                "This BOINC host's key is for a less trusted pool, and anyone who has the key can "
                "pose as the host. Make an enrolment token for the new pool under “Add a host”, "
                "and add the project again in BOINC with it."
            )
            raise forms.ValidationError(text)
        return pool


@admin.register(Host)
class HostAdmin(AddedOnThePortal, Logged):
    form = HostForm
    list_display = ["name", "state", "running", "pool", "owner", "cpus", "memory", "seen"]
    list_filter = [StateFilter, "pool", "client", "platform", "allow_scripts"]
    list_select_related = ["owner"]
    search_fields = ["name", "owner__username"]
    ordering = ["name"]
    autocomplete_fields = ["owner"]
    readonly_fields = [
        *("state", "running", "seen", "hindrance", "client", "platform"),
        *("cpus", "memory", "gpus", "runners", "scripts"),
        *("attributes", "agent_version", "speed", "availability", "reliability"),
        *("token", "created_at"),
    ]
    fields = [*readonly_fields[:3], "pool", "owner", "group", *readonly_fields[3:]]
    actions = ["drain", "ban", "put_back", revoke]
    scripts = staticmethod(yes_or_no(Host, "allow_scripts"))

    def get_queryset(self, request: HttpRequest) -> QuerySet[Host]:
        live = Attempt.objects.filter(state=AttemptState.RUNNING, host=OuterRef("pk"))
        return super().get_queryset(request).annotate(live=Rows(live))

    @admin.display(description=pgettext_lazy("host", "state"))
    def state(self, host: Host) -> str:
        if host.standing != Standing.BANNED and host.revoked_at:
            state = "revoked"
        elif host.standing == Standing.SERVING:
            state = "online" if host.is_in_touch else "offline"
        else:
            state = host.standing
        return badge(state, STATES[state])

    @admin.display(description=pgettext_lazy("host", "no new jobs"))
    def hindrance(self, host: Host) -> str:
        return in_words(hindrances.of(host)) or self.get_empty_value_display()

    @admin.display(description=_("jobs running"))
    def running(self, host: Any) -> int:
        return host.live

    @admin.display(description=_("last seen"), ordering="last_seen")
    def seen(self, host: Host) -> str:
        return ago(host.last_seen)

    @admin.display(description=_("memory"), ordering="memory_bytes")
    def memory(self, host: Host) -> str:
        return size(host.memory_bytes)

    @admin.display(description=_("learned speed"))
    def speed(self, host: Host) -> str:
        return phrases.number(round(host.record.speed, 2))

    @admin.display(description=_("learned availability"))
    def availability(self, host: Host) -> str:
        return percent(round(100 * host.record.availability))

    @admin.display(description=_("learned reliability"))
    def reliability(self, host: Host) -> str:
        return percent(round(100 * host.record.reliability))

    def save_changes(self, request: HttpRequest, obj: Host, form: Any) -> None:
        obj.save(update_fields=form.changed_data)  # Dispatch is writing the other columns.

    @admin.action(description=_("Drain"), permissions=["change"])
    def drain(self, request: HttpRequest, hosts: QuerySet[Host]) -> None:
        say_changed(request, standing.drain(hosts, actor=actor(request)))

    @admin.action(description=_("Ban…"), permissions=["change"])
    def ban(self, request: HttpRequest, hosts: QuerySet[Host]) -> HttpResponse | None:
        if not action_data(request):
            text = _(
                "Their jobs go to other hosts at once, and their results are refused. "
                "They cannot enrol again under the same name until you put them back."
            )
            return ask_first(self, request, hosts, forms.Form(), _("Ban hosts"), explanation=text)
        say_changed(request, standing.ban(hosts, actor=actor(request)))
        return None

    @admin.action(description=_("Put back in service"), permissions=["change"])
    def put_back(self, request: HttpRequest, hosts: QuerySet[Host]) -> None:
        say_changed(request, standing.put_back(hosts, actor=actor(request)))

    def actions_for(self, host: Host) -> list[str]:
        return {
            Standing.SERVING: ["drain", "ban"],
            Standing.DRAINED: ["put_back", "ban"],
            Standing.BANNED: ["put_back"],
        }[Standing(host.standing)]


@admin.register(EnrolmentToken)
class EnrolmentTokenAdmin(AddedOnThePortal, ActionsOnly, Logged):
    list_display = fields = ("hint", "pool", "owner", "created_at", "revoked_at")
    list_select_related = ["owner"]
    search_fields = ["hint", "owner__username"]
    actions = [revoke]

    def actions_for(self, token: EnrolmentToken) -> list[str]:
        return [] if token.revoked_at else ["revoke"]
