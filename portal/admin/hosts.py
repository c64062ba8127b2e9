from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from batchyard.units import format_size
from portal.admin.base import MadeElsewhere, revoke
from scheduler.hosts.models import EnrolmentToken, Host


@admin.register(Host)
class HostAdmin(MadeElsewhere, admin.ModelAdmin):
    list_display = ["name", "pool", "owner", "cpus", "memory", "speed", "last_seen", "revoked_at"]
    list_filter = ["pool", "platform", "allow_scripts"]
    list_select_related = ["owner"]
    search_fields = ["name", "owner__username"]
    autocomplete_fields = ["owner"]
    readonly_fields = [
        *("name", "platform", "cpus", "memory", "allow_scripts", "attributes", "agent_version"),
        *("speed", "availability", "reliability"),
        *("created_at", "last_seen", "revoked_at"),
    ]
    fields = ["pool", "owner", "group", *readonly_fields]
    actions = [revoke]

    @admin.display(description=_("memory"), ordering="memory_bytes")
    def memory(self, host: Host) -> str:
        return format_size(host.memory_bytes)

    @admin.display(description=_("learned speed"))
    def speed(self, host: Host) -> str:
        return f"{host.record.speed:.2f}"

    @admin.display(description=_("learned availability"))
    def availability(self, host: Host) -> str:
        return f"{host.record.availability:.0%}"

    @admin.display(description=_("learned reliability"))
    def reliability(self, host: Host) -> str:
        return f"{host.record.reliability:.0%}"


@admin.register(EnrolmentToken)
class EnrolmentTokenAdmin(MadeElsewhere, admin.ModelAdmin):
    list_display = readonly_fields = ("hint", "pool", "owner", "created_at", "revoked_at")
    list_select_related = ["owner"]
    actions = [revoke]
