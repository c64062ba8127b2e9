from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from portal.translating import languages, roles


def unread_notices(request: HttpRequest) -> dict[str, Any]:
    """Counted only if the template shows it."""

    def count() -> int:
        user = request.user
        return user.notices.filter(read=False).count() if user.is_authenticated else 0

    return {"unread_notices": SimpleLazyObject(count)}


def site(request: HttpRequest) -> dict[str, Any]:
    return {
        "repository_url": settings.REPOSITORY_URL,
        "languages": languages.available,
        "may_translate": lambda: roles.may_translate(request.user),
    }
