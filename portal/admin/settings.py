from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from portal.admin.base import MadeElsewhere
from portal.admin.fields import SIZES
from scheduler.site.models import SiteSettings


@admin.register(SiteSettings)
class SiteSettingsAdmin(MadeElsewhere, admin.ModelAdmin):
    formfield_overrides = SIZES

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return redirect("admin:scheduler_sitesettings_change", SiteSettings.load().pk)
