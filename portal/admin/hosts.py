from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from batchyard.units import format_size
from portal.admin.base import MadeElsewhere, revoke
from scheduler.hosts.models import EnrolmentToken, Host


@admin.register(Host)
class HostAdmin(MadeElsewhere, admin.ModelAdmin):
    list_display = ["name", "pool", "owner", "cpus", "memory", "last_seen", "revoked_at"]
    list_filter = ["pool", "platform", "allow_scripts"]
    list_select_related = ["owner"]
    search_fields = ["name", "owner__username"]
    autocomplete_fields = ["owner"]
    readonly_fields = [
        *("name", "platform", "cpus", "memory", "allow_scripts", "attributes", "agent_version"),
        *("created_at", "last_seen", "revoked_at"),
    ]
    fields = ["pool", "owner", *readonly_fields]
    actions = [revoke]

    @admin.display(description=_("memory"), ordering="memory_bytes")
    def memory(self, host: Host) -> str:
        return format_size(host.memory_bytes)


@admin.register(EnrolmentToken)
class EnrolmentTokenAdmin(MadeElsewhere, admin.ModelAdmin):
    list_display = readonly_fields = ("hint", "pool", "owner", "created_at", "revoked_at")
    list_select_related = ["owner"]
    actions = [revoke]
