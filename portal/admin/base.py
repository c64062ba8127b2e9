from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext


class MadeElsewhere:
    """For rows that actions create and delete, because other rows and files depend on them."""

    def has_add_permission(self, request: HttpRequest, *args: Any) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@admin.action(description=_("Revoke"), permissions=["change"])
def revoke(model_admin: admin.ModelAdmin, request: HttpRequest, credentials: QuerySet) -> None:
    valid = list(credentials.filter(revoked_at=None))
    for credential in valid:
        credential.revoke()
        model_admin.log_change(request, credential, "Revoked.")
    text = ngettext("Revoked %(count)d credential.", "Revoked %(count)d credentials.", len(valid))
    model_admin.message_user(request, text % {"count": len(valid)})
