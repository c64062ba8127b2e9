from django.contrib import admin
from django.contrib.auth.admin import GroupAdmin
from django.contrib.auth.models import Group
from django.db import models
from django.utils.translation import gettext_lazy as _

from scheduler.regulation.models import GroupShare

admin.site.unregister(Group)


class ShareInline(admin.StackedInline):
    model = GroupShare
    can_delete = False
    formfield_overrides = {models.FloatField: {"min_value": 0, "max_value": 1_000_000}}


@admin.register(Group)
class GroupWithShareAdmin(GroupAdmin):
    list_display = ["name", "pool_share"]
    list_select_related = ["share"]
    inlines = [ShareInline]

    @admin.display(description=_("share"), ordering="share__share")
    def pool_share(self, group: Group) -> str:
        return str(getattr(group, "share", 0))
