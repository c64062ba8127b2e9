from typing import Any

from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from batchyard.units import format_size
from portal.admin.base import MadeElsewhere, revoke
from portal.admin.fields import SIZES
from scheduler.site.models import SiteSettings
from scheduler.submitters.models import ApiToken, Submitter

_ALLOWANCE: Any = (_("Allowance"), {"fields": ["quota_bytes", "share", "scripts"]})


@admin.register(Submitter)
class SubmitterAdmin(UserAdmin):
    list_display = ["username", "is_active", "used", "quota_bytes", "share", "scripts"]
    list_editable = ["quota_bytes", "share", "scripts"]
    list_select_related = ["ledger"]
    list_filter = ()
    formfield_overrides = SIZES
    fieldsets = [*(UserAdmin.fieldsets or [])]
    fieldsets.insert(1, _ALLOWANCE)
    add_fieldsets = [*UserAdmin.add_fieldsets, (None, {"fields": ["email"]}), _ALLOWANCE]

    @admin.display(description=_("disk used"), ordering="ledger__stored_bytes")
    def used(self, submitter: Submitter) -> str:
        return format_size(submitter.ledger.used_bytes)

    def save_model(self, request: HttpRequest, obj: Submitter, form: Any, change: bool) -> None:
        if form.cleaned_data["quota_bytes"] is None:
            obj.quota_bytes = SiteSettings.load().default_quota_bytes
        super().save_model(request, obj, form, change)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # Their batches and files have to go first. Deactivate the account instead.


@admin.register(ApiToken)
class ApiTokenAdmin(MadeElsewhere, admin.ModelAdmin):
    list_display = readonly_fields = ("name", "submitter", "hint", "last_used_at", "revoked_at")
    list_select_related = ["submitter"]
    search_fields = ["name", "submitter__username", "hint"]
    actions = [revoke]
