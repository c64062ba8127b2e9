from collections.abc import Callable

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from portal.admin.base import (
    ActionsOnly,
    Logged,
    MadeElsewhere,
    act_on_each,
    badge,
)
from portal.admin.overview import MAY_GRANT
from portal.templatetags.wording import size
from scheduler.allowances import requests
from scheduler.allowances.models import QuotaRequest


@admin.register(QuotaRequest)
class QuotaRequestAdmin(MadeElsewhere, ActionsOnly, Logged):
    list_display = fields = ("submitter", "wanted", "quota", "why", "answer", "created_at")
    list_filter = ["state"]
    list_select_related = ["submitter"]
    search_fields = ["submitter__username"]
    actions = ["grant", "decline"]

    @admin.display(description=_("quota wanted"), ordering="wanted_bytes")
    def wanted(self, asked: QuotaRequest) -> str:
        return size(asked.wanted_bytes)

    @admin.display(description=_("disk quota"))
    def quota(self, asked: QuotaRequest) -> str:
        return size(asked.submitter.quota_bytes)

    @admin.display(description=_("state"), ordering="state")
    def answer(self, asked: QuotaRequest) -> str:
        return badge(asked.state, asked.get_state_display())

    def has_grant_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm(MAY_GRANT)

    @admin.action(description=_("Grant"), permissions=["grant"])
    def grant(self, request: HttpRequest, chosen: QuerySet[QuotaRequest]) -> None:
        self._answer(request, chosen, requests.grant)

    @admin.action(description=_("Decline"), permissions=["grant"])
    def decline(self, request: HttpRequest, chosen: QuerySet[QuotaRequest]) -> None:
        self._answer(request, chosen, requests.decline)

    def actions_for(self, asked: QuotaRequest) -> list[str]:
        return ["grant", "decline"] if asked.state == QuotaRequest.State.OPEN else []

    def _answer(self, request: HttpRequest, chosen: QuerySet[QuotaRequest], act: Callable) -> None:
        act_on_each(request, chosen.filter(state=QuotaRequest.State.OPEN), act)
