"""Why a step waits, and what became of the batch before it."""

from typing import Any

from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext_lazy

TEXTS: dict[str, Any] = {
    "step_waits": _("It starts when batch %(batch)d has succeeded."),
    "step_follows": _("It gets a job for each job of batch %(batch)d that succeeds."),
    "step_earlier_paused": _("It waits for batch %(batch)d, which is paused."),
    "step_earlier_undecided": _(
        "It waits for batch %(batch)d, which has paused itself and needs a decision."
    ),
    "step_earlier_failed": ngettext_lazy(
        "%(count)d job of batch %(batch)d failed. Retry it, and the chain goes on by itself.",
        "%(count)d jobs of batch %(batch)d failed. Retry them, and the chain goes on by itself.",
        "count",
    ),
    "step_earlier_cancelled": _(
        "Batch %(batch)d was cancelled, in whole or in part, so it will never succeed."
    ),
    "step_earlier_abandoned": _(
        "The script of batch %(batch)d went away without closing it. Run the script again, or "
        "close that batch."
    ),
    "step_earlier_rejected": _("Batch %(batch)d was rejected, so it will never succeed."),
    "step_earlier_deleted": _("Batch %(batch)d was deleted, so nothing more can come from it."),
    "step_earlier_unshared": _(
        "Batch %(batch)d is no longer shared with this batch's owner. Ask to have it shared again."
    ),
    "step_chain_stalled": _("It waits for batch %(batch)d, which cannot go on. %(cause)s"),
    "step_unfit": _(
        "The earlier batch's result does not fit this step, and a retry cannot mend that. %(cause)s"
    ),
    "step_proceeded": _("Went on with what had succeeded."),
    "step_took_over": _(
        "Batch %(batch)d was deleted. This batch keeps the files that it still needs "
        "(%(kept_bytes)s), and is charged for them."
    ),
}
