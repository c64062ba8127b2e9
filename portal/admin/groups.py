from django.contrib import admin
from django.contrib.auth.admin import GroupAdmin
from django.contrib.auth.models import Group
from django.utils.translation import gettext_lazy as _

from scheduler.regulation.models import GroupShare

admin.site.unregister(Group)


class ShareInline(admin.StackedInline):
    model = GroupShare
    can_delete = False


@admin.register(Group)
class GroupWithShareAdmin(GroupAdmin):
    list_display = ["name", "pool_share"]
    list_select_related = ["share"]
    inlines = [ShareInline]

    @admin.display(description=_("share"), ordering="share__share")
    def pool_share(self, group: Group) -> str:
        return str(getattr(group, "share", 0))
