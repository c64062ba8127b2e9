from datetime import date
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.forms import AdminPasswordChangeForm, AdminUserCreationForm, UserChangeForm
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from portal.admin import admission
from portal.admin.allowances import TRANSLATOR, change_allowances, keep_group_quotas
from portal.admin.base import ActionsOnly, Logged, MadeElsewhere, actor, badge, revoke
from portal.admin.fields import SIZES, GroupsAsCheckboxes
from portal.templatetags.wording import size
from portal.translating import languages, roles
from scheduler.admission import approval
from scheduler.audit import log
from scheduler.site.models import SiteSettings
from scheduler.submitters.models import ApiToken, Submitter

_RUNS_THE_SITE = Q(is_superuser=True) | Q(is_staff=True)
KINDS = {
    "deactivated": (pgettext_lazy("account", "deactivated"), Q(is_active=False)),
    "admin": (_("admin"), Q(is_active=True) & _RUNS_THE_SITE),
    "submitter": (_("submitter"), Q(is_active=True, approved=True) & ~_RUNS_THE_SITE),
    "volunteer": (_("volunteer"), Q(is_active=True, approved=False) & ~_RUNS_THE_SITE),
}
_ALLOWANCE: Any = (_("Allowance"), {"fields": ["quota_bytes", "share", "scripts", "groups"]})


class KindFilter(admin.SimpleListFilter):
    title = _("role")
    parameter_name = "role"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return [(kind, label) for kind, (label, _condition) in KINDS.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        kind = KINDS.get(self.value() or "")
        return queryset.filter(kind[1]) if kind else queryset


class SubmitterForm(UserChangeForm):
    language = forms.ChoiceField(
        label=capfirst(_("language")),
        choices=lambda: [("", "—"), *languages.available()],
        required=False,
    )
    translator = forms.BooleanField(label=capfirst(TRANSLATOR), required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["translator"] = roles.translators().contains(self.instance)


class PasswordForm(AdminPasswordChangeForm):
    """Without the choice to disable the password, which Django explains only in English."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields.pop("usable_password", None)


@admin.register(Submitter)
class SubmitterAdmin(GroupsAsCheckboxes, Logged, UserAdmin):
    form, add_form = SubmitterForm, AdminUserCreationForm
    change_password_form = PasswordForm
    change_user_password_template = "admin/scheduler/submitter/password.html"
    list_display = ["username", "role", "used", "quota_bytes", "share", "scripts", "last_day"]
    list_editable = ["quota_bytes", "share", "scripts"]
    list_per_page = 25  # Each row is a form, and forms are slow to draw.
    list_select_related = ["ledger"]
    list_filter = [KindFilter, "groups", "scripts"]
    filter_horizontal = ()
    formfield_overrides = SIZES
    readonly_fields = [
        *("role", "used", "ends_at", "fate", "heir"),
        *("user_permissions", "last_login", "date_joined"),
    ]
    fieldsets = [
        (None, {"fields": ["username", "first_name", "last_name", "email", "language"]}),
        (_ALLOWANCE[0], {"fields": ["used", *_ALLOWANCE[1]["fields"]]}),
        (_("Rights"), {"fields": ["role", "approved", "translator", "is_superuser"]}),
        (_("End of the account"), {"fields": ["ends_at", "fate", "heir"]}),
        (_("Signing in"), {"fields": ["password", "last_login", "date_joined"]}),
    ]
    add_fieldsets = [
        (None, {"fields": ["username", "email", "password1", "password2"]}),
        _ALLOWANCE,
    ]
    actions = [change_allowances, *admission.ACTIONS]

    @admin.display(description=_("role"))
    def role(self, submitter: Submitter) -> str:
        if not submitter.is_active:
            kind = "deactivated"
        elif submitter.is_superuser or submitter.is_staff:
            kind = "admin"
        else:
            kind = "submitter" if submitter.approved else "volunteer"
        return badge(kind, KINDS[kind][0])

    @admin.display(description=_("disk used"), ordering="ledger__stored_bytes")
    def used(self, submitter: Submitter) -> str:
        return size(submitter.ledger.used_bytes)

    @admin.display(description=_("end date"), ordering="ends_at")
    def last_day(self, submitter: Submitter) -> date | None:
        return submitter.ends_at and timezone.localdate(submitter.ends_at)

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        site = SiteSettings.load()
        return {"quota_bytes": site.default_quota_bytes, "share": site.default_share}

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        field = super().formfield_for_dbfield(db_field, request, **kwargs)
        if db_field.name in self.list_editable:  # The list gives them no label.
            field.widget.attrs["aria-label"] = capfirst(db_field.verbose_name)
        if db_field.name == "is_superuser":
            field.label, field.help_text = capfirst(_("admin")), ""
        if db_field.name == "groups":
            field.help_text = ""
        return field

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kw: Any
    ) -> Any:
        form = super().get_form(request, obj, change=change, **kw)
        if "is_superuser" in form.base_fields:  # Nobody can raise themselves, or lock all out.
            mine = obj == request.user
            form.base_fields["is_superuser"].disabled = mine or not request.user.is_superuser
        return form

    def get_queryset(self, request: HttpRequest) -> QuerySet[Submitter]:
        """Staff who could change other staff could take over their rights."""
        everyone = super().get_queryset(request)
        return everyone if request.user.is_superuser else everyone.exclude(_RUNS_THE_SITE)

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        sections = list(super().get_fieldsets(request, obj))
        if obj and obj.is_staff != obj.is_superuser:
            sections.append((None, {"fields": ["is_staff", "user_permissions"]}))
        return sections

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # Their batches and files have to go first. Deactivate the account instead.

    def save_model(self, request: HttpRequest, obj: Submitter, form: Any, change: bool) -> None:
        if obj.quota_bytes is None:
            obj.quota_bytes = SiteSettings.load().default_quota_bytes
        if "is_superuser" in form.changed_data:
            obj.is_staff = obj.is_superuser
        # These are actions that do more than set a field, and log themselves.
        if "approved" in form.changed_data and obj.approved:
            approval.approve(obj, actor=actor(request))
        if "translator" in form.changed_data:
            act = roles.appoint if form.cleaned_data["translator"] else roles.dismiss
            act(obj, actor=actor(request))
        super().save_model(request, obj, form, change)

    def save_changes(self, request: HttpRequest, obj: Submitter, form: Any) -> None:
        """Only what was edited, so that a deactivation meanwhile is not undone."""
        columns = {field.name for field in self.opts.concrete_fields}
        edited = columns.intersection(form.changed_data)
        obj.save(update_fields=edited | {"is_staff"} if "is_superuser" in edited else edited)

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        super().log_change(request, obj, message)
        keep_group_quotas(request, Submitter.objects.filter(pk=obj.pk))

    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> Any:
        submitter: Any = self.get_object(request, unquote(id))
        before = {"password": submitter.password} if submitter else {}
        response = super().user_change_password(request, id, form_url)
        log.changed(submitter, before, actor=actor(request))
        return response

    def actions_for(self, submitter: Submitter) -> list[str]:
        ending = ["deactivate", "reactivate"] if submitter.ends_at else ["deactivate"]
        return ending if submitter.is_active else ["reactivate", "deactivate"]


@admin.register(ApiToken)
class ApiTokenAdmin(MadeElsewhere, ActionsOnly, Logged):
    list_display = fields = ("name", "submitter", "hint", "last_used_at", "revoked_at")
    list_select_related = ["submitter"]
    search_fields = ["name", "submitter__username", "hint"]
    actions = [revoke]

    def actions_for(self, token: ApiToken) -> list[str]:
        return [] if token.revoked_at else ["revoke"]
