"""Why a host has no copy of a broadcast."""

from typing import Any

from django.utils.translation import gettext_lazy as _

TEXTS: dict[str, Any] = {
    "stage_old_agent": _("Its agent is too old for broadcasts. Its owner can upgrade it."),
    "stage_not_welcome": _("Its owner keeps it for other submitters."),
    "stage_small_cache": _("Its cache holds only %(cache_bytes)s. Its owner can set --cache-size."),
    "stage_failed": "%(detail)s",
    "stage_silent": _("It is not in touch. It fetches the file when it is back."),
    "stage_no_work": _("It takes no work now. It fetches the file when it does."),
}
