from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.widgets import AutocompleteSelectMultiple
from django.contrib.auth import admin as _auth_admin  # noqa: F401  It registers Group.
from django.contrib.auth.models import Group
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from portal.admin.allowances import change_allowances
from portal.admin.base import Logged, actor
from portal.forms.sizes import SizeField
from portal.templatetags.wording import size
from scheduler import phrases
from scheduler.allowances import groups
from scheduler.allowances.models import GroupQuota
from scheduler.regulation.models import GroupShare
from scheduler.submitters.models import Submitter

admin.site.unregister(Group)

_MEMBER: Any = Submitter.groups.through._meta.get_field("submitter")
_QUOTA: Any = GroupQuota._meta.get_field("quota_bytes")
_SHARE: Any = GroupShare._meta.get_field("share")


class GroupForm(forms.ModelForm):
    members = forms.ModelMultipleChoiceField(
        Submitter.objects.order_by("username"),
        label=capfirst(_("members")),
        required=False,
        show_hidden_initial=True,
        widget=AutocompleteSelectMultiple(_MEMBER, admin.site),
    )
    quota_bytes = _QUOTA.formfield(form_class=SizeField, required=False)
    share = _SHARE.formfield(required=False, validators=_SHARE.validators)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if (group := self.instance).pk:
            self.initial["members"] = list(group.user_set.values_list("pk", flat=True))
            self.initial["quota_bytes"] = _quota_of(group)
            self.initial["share"] = _share_of(group)

    def clean_members(self) -> list[Submitter]:
        """Whoever joined while the page was open, as by an invitation, stays."""
        shown = self.data.getlist("initial-members")  # type: ignore[attr-defined]
        present = self.instance.user_set.all() if self.instance.pk else []
        return [*self.cleaned_data["members"], *(m for m in present if str(m.pk) not in shown)]


def _quota_of(group: Group) -> int | None:
    return group.quota.quota_bytes if hasattr(group, "quota") else None


def _share_of(group: Group) -> float:
    return group.share.share if hasattr(group, "share") else 0


@admin.register(Group)
class GroupAdmin(Logged):
    form = GroupForm
    fields = ["name", "members", "quota_bytes", "share"]
    list_display = ["name", "headcount", "member_quota", "pool_share"]
    list_select_related = ["share", "quota"]
    search_fields = ordering = ("name",)
    actions = ["change_members"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Group]:
        return super().get_queryset(request).annotate(count=Count("user"))

    @admin.display(description=_("members"), ordering="count")
    def headcount(self, group: Any) -> str:
        query = {"groups__id__exact": group.pk}
        address = reverse("admin:scheduler_submitter_changelist", query=query)
        return format_html('<a href="{}">{}</a>', address, phrases.number(group.count))

    @admin.display(description=_QUOTA.verbose_name, ordering="quota__quota_bytes")
    def member_quota(self, group: Group) -> str | None:
        return size(quota) if (quota := _quota_of(group)) else None

    @admin.display(description=_SHARE.verbose_name, ordering="share__share")
    def pool_share(self, group: Group) -> str:
        return phrases.number(_share_of(group))

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        given = {name: form.cleaned_data[name] for name in ("members", "quota_bytes", "share")}
        groups.configure(form.instance, actor=actor(request), **given)

    def has_members_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("scheduler.change_submitter")

    @admin.action(description=_("Change all members…"), permissions=["members"])
    def change_members(self, request: HttpRequest, chosen: QuerySet[Group]) -> HttpResponse | None:
        members = Submitter.objects.filter(groups__in=chosen.values("pk")).distinct()
        return change_allowances(self, request, members.order_by("username"))

    def actions_for(self, group: Group) -> list[str]:
        return ["change_members"]

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Name the groups alone, and keep one whose going would open an app to everyone."""
        limited = [
            _("The app “%(app)s” is limited to this group.") % {"app": app}
            for group in objs
            for app in group.app_set.all()
        ]
        names = [str(group) for group in objs]
        return names, {self.opts.verbose_name_plural: len(names)}, set(), limited
