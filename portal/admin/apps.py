from django.contrib import admin
from modeltranslation.admin import TranslationAdmin

from portal.admin.base import MadeElsewhere
from scheduler.apps.models import App


@admin.register(App)
class AppAdmin(MadeElsewhere, TranslationAdmin):
    list_display = ["name", "title", "current", "enabled"]
    list_select_related = ["current"]
    fields = ["name", "current", "enabled", "groups", "title", "description"]
    readonly_fields = ["name", "current"]
    filter_horizontal = ["groups"]
