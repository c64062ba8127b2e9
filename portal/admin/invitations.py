"""Admitting a class, by one link or by a roster."""

import base64
import codecs
from typing import Any

from django.contrib import admin
from django.contrib.auth.models import Group
from django.core.exceptions import PermissionDenied
from django.core.files.uploadhandler import MemoryFileUploadHandler
from django.db.models import OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext, pgettext_lazy
from django.views.decorators.csrf import csrf_exempt

from portal.accounts import joining, mail
from portal.admin.admission_forms import InvitationForm, RosterForm
from portal.admin.base import ActionsOnly, Logged, actor, badge, page, revoke, yes_or_no
from portal.templatetags.wording import size
from scheduler import phrases
from scheduler.admission import invitations, rosters
from scheduler.admission.models import Invitation
from scheduler.database.tallies import Rows
from scheduler.packages import spreadsheet


@admin.register(Invitation)
class InvitationAdmin(ActionsOnly, Logged):
    change_list_template = "admission/invitations.html"
    list_display = ["__str__", "group", "standing", "uses", "expires_at"]
    list_select_related = ["group"]
    list_filter = [("group", admin.RelatedOnlyFieldListFilter)]
    search_fields = ["email", "username", "last_name", "hint"]
    fields = (
        *("group", "quota", "runs_scripts", "ends_at", "fate", "heir"),
        *("standing", "expires_at", "uses", "members", "created_by"),
    )
    actions = [revoke]
    runs_scripts = staticmethod(yes_or_no(Invitation, "scripts"))

    def get_queryset(self, request: HttpRequest) -> QuerySet[Invitation]:
        members: Any = Invitation.members.through.objects.filter(invitation=OuterRef("pk"))
        return super().get_queryset(request).annotate(used=Rows(members))

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def actions_for(self, invitation: Invitation) -> list[str]:
        return [] if invitation.revoked_at else ["revoke"]

    @admin.display(description=_("state"))
    def standing(self, invitation: Any) -> str:
        if invitation.is_open(timezone.now(), invitation.used):
            return badge("open", pgettext("invitation", "open"))
        return badge("closed", pgettext("invitation", "closed"))

    @admin.display(description=pgettext_lazy("noun", "uses"))
    def uses(self, invitation: Any) -> str:
        return phrases.isolated(f"{invitation.used} / {invitation.max_uses or '∞'}")

    @admin.display(description=_("disk quota"))
    def quota(self, invitation: Invitation) -> str:
        quota = invitation.quota_bytes
        return self.get_empty_value_display() if quota is None else size(quota)

    def get_urls(self) -> list[URLPattern]:
        guarded = self.admin_site.admin_view(self.roster_view)

        @csrf_exempt  # `guarded` checks the token, and by then the file must have a place to go.
        def roster(request: HttpRequest) -> HttpResponse:
            request.upload_handlers = [MemoryFileUploadHandler(request)]
            return guarded(request)

        return [path("roster/", roster, name="roster"), *super().get_urls()]

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        """The secret is in this response alone: a redirect would mean storing it."""
        context = self._context(request, _("Invite with a link"))
        form = InvitationForm(request.POST or None)
        if not form.is_valid():
            return page(request, "admission/terms.html", context | {"form": form})
        expires_at, max_uses = form.cleaned_data["expires_at"], form.cleaned_data["max_uses"]
        _invitation, secret = invitations.issue(
            form.terms(), expires_at, actor=actor(request), max_uses=max_uses
        )
        return page(
            request, "admission/link.html", context | {"link": joining.link(request, secret)}
        )

    def roster_view(self, request: HttpRequest) -> HttpResponse:
        context = self._context(request, _("Admit a roster"))
        form = RosterForm(request.POST or None, request.FILES or None)
        context |= {"form": form, "mails": mail.can_send_links()}
        if not form.is_valid() or "back" in request.POST:
            return page(request, "admission/terms.html", context)
        if "confirmed" not in request.POST:
            return page(request, "admission/roster.html", context)
        issued = rosters.admit(form.plan, form.cleaned_data["expires_at"], actor=actor(request))
        links = {invitation: joining.link(request, secret) for invitation, secret in issued}
        context["added"] = len(form.plan.places) - len(links)
        return page(request, "admission/admitted.html", context | _deliver(links))

    def _context(self, request: HttpRequest, title: Any) -> dict[str, Any]:
        if not self.has_add_permission(request):
            raise PermissionDenied
        return {"title": title, "opts": self.opts, "groups": Group.objects.order_by("name")}


def _deliver(links: dict[Invitation, str]) -> dict[str, Any]:
    """Mail the links that can be mailed, and put the rest in a file that the page carries."""
    letters = [mail.invitation_message(i, link) for i, link in links.items() if i.email]
    mailed = mail.send(letters) if letters and mail.can_send_links() else set()
    columns = ["email", "username", "first_name", "last_name"]
    rows = [
        [*(getattr(invitation, column) for column in columns), link]
        for invitation, link in links.items()
        if invitation.email not in mailed
    ]
    table = codecs.BOM_UTF8 + spreadsheet.lines([[*columns, "link"], *rows])
    return {"mailed": len(mailed), "unmailed": len(rows), "csv": base64.b64encode(table).decode()}
