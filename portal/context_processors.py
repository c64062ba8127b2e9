from typing import Any

from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject


def unread_notices(request: HttpRequest) -> dict[str, Any]:
    """Counted only if the template shows it."""

    def count() -> int:
        user = request.user
        return user.notices.filter(read=False).count() if user.is_authenticated else 0

    return {"unread_notices": SimpleLazyObject(count)}
