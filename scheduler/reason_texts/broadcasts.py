"""Why a host has no copy of a broadcast."""

from typing import Any

from django.utils.translation import gettext_lazy as _

TEXTS: dict[str, Any] = {
    "broadcast_old_agent": _("Its agent is too old for broadcasts. Its owner can upgrade it."),
    "broadcast_not_welcome": _("Its owner keeps it for other submitters."),
    "broadcast_small_cache": _(
        "Its cache holds only %(cache_bytes)s. Its owner can set --cache-size."
    ),
    "broadcast_failed": "%(detail)s",
    "broadcast_silent": _("It is not in touch. It fetches the file when it is back."),
    "broadcast_no_work": _("It takes no work now. It fetches the file when it does."),
}
