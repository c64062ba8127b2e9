from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from portal.admin.base import MadeElsewhere
from portal.admin.fields import SIZES
from portal.admin.rules import RULES, SettingsForm
from scheduler.site.models import SiteSettings


@admin.register(SiteSettings)
class SiteSettingsAdmin(MadeElsewhere, admin.ModelAdmin):
    form = SettingsForm
    formfield_overrides = SIZES

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        own = [f.name for f in SiteSettings._meta.fields if f.editable and not f.primary_key]
        policy = {
            "fields": [rule.name for rule in RULES],
            "description": _("Leave a setting empty to use its default."),
        }
        return [(None, {"fields": own}), (_("Scheduling policy"), policy)]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return redirect("admin:scheduler_sitesettings_change", SiteSettings.load().pk)
