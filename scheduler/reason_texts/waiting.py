"""Why jobs wait."""

from typing import Any

from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext_lazy

TEXTS: dict[str, Any] = {
    "awaiting_jobs": _("Waiting for a script to send its jobs."),
    "unsigned": _(
        "The app is not signed yet, so BOINC clients cannot run it. Ask an admin to sign it."
    ),
    "too_few_owners": _(
        "Each job needs matching results from different owners (quorum: %(quorum)d), and the "
        "suitable hosts that are online have too few. Hosts that share an account or an "
        "enrolment token are one owner, so add a host that shares neither."
    ),
    "jobs_await_class": _(
        "The waiting jobs need a further result from another owner's host of the same class, and "
        "none is online. From %(open_at)s, other classes may take them."
    ),
    "jobs_await_owners": _(
        "The waiting jobs need a further result from another owner's host, and none that suits "
        "them is online. Add a host with another account and enrolment token."
    ),
    "results_differ": _(
        "The results of the waiting jobs differ, and no further owner has a suitable host online. "
        "If the program's output varies, the app needs a compare hook, or homogeneous = true."
    ),
    "paused": _("The batch is paused. Resume it to start more jobs."),
    "trial_running": _("The trial is running. The other jobs are held until you resume after it."),
    "trial_passed": ngettext_lazy(
        "The trial of %(count)s job succeeded. Resume the batch to run the rest.",
        "The trial of %(count)s jobs succeeded. Resume the batch to run the rest.",
        "count",
    ),
    "trial_failed": ngettext_lazy(
        "%(count)s job of the trial failed. Retry it, or resume the batch to run the rest anyway.",
        "%(count)s jobs of the trial failed. "
        "Retry them, or resume the batch to run the rest anyway.",
        "count",
    ),
    "first_jobs_failed": _(
        "The batch paused itself, because its first jobs all failed. %(cause)s "
        "Mend that and submit again, or resume to go on."
    ),
    "quota_full": _(
        "Your disk quota is full (%(used_bytes)s of %(quota_bytes)s), so no job starts. "
        "Delete another batch or ask an admin for more, and this one goes on by itself."
    ),
    "owners_quota_full": _("The owner's disk quota is full, so no job starts."),
    "not_allowed": _(
        "The account is deactivated, or may no longer run its own commands. Ask an admin."
    ),
    "awaits_preparing": _(
        "Your batches are prepared %(count)d at a time. This one waits for the earlier ones."
    ),
    "no_host_online": _("No host is online. Jobs start as soon as one is."),
    "hosts_suspended": _(
        "No host is working just now, because of their owners' limits. The Hosts page says which."
    ),
    "no_host_in_reach": _(
        "No online host is within this batch's reach (%(reach)s). "
        "Wait for one, or submit again with a wider reach."
    ),
    "no_host_for_scripts": _(
        "No online host runs submitters' own commands. "
        "A host's owner allows that by starting the agent with --allow-scripts."
    ),
    "no_host_for_platform": _(
        "No online host has a platform that the app supports (%(platforms)s). Add one that has."
    ),
    "like_job": _("For job %(job)s and those like it: %(cause)s"),
    "no_host_with_cpus": _(
        "Each job needs %(cpus)d CPUs, and the largest suitable host has %(best)d. "
        "Submit again with fewer, or add a larger host."
    ),
    "no_host_with_memory": _(
        "Each job needs %(memory_bytes)s of memory, and the largest suitable host has "
        "%(best_bytes)s. Submit again with less, or add a larger host."
    ),
    "no_host_with_disk": _(
        "Each job needs %(disk_bytes)s of disk space, and the largest suitable host has "
        "%(best_bytes)s. Submit again with less, or add a larger host."
    ),
    "no_host_for_dataset": _(
        "The jobs use a dataset, and the suitable hosts are BOINC clients or older agents, "
        "which cannot show one. Upgrade an agent, or add a host."
    ),
    "no_host_with_cache": _(
        "The jobs' datasets take %(needed_bytes)s, and the largest suitable host can keep "
        "%(best_bytes)s. Ask its owner for more disk or a larger --cache-size, or to name a local "
        "copy with --dataset."
    ),
    "no_host_with_gpus": _(
        "Each job needs more GPUs (%(gpus)d) than any suitable host can give it (%(best)d). "
        "Submit again with fewer, or add a larger host."
    ),
    "no_host_with_runner": _(
        "The jobs' image needs a runner (%(runners)s), and the suitable hosts have only others "
        "(%(best)s). Install it on a host, and restart that host's agent."
    ),
    "no_host_with_network": _(
        "The jobs need the network, and no suitable host lets jobs use it. "
        "Submit again without the network, or ask a host's owner."
    ),
    "network_forbidden": _(
        "The pool's rules let no job use the network. "
        "Submit again without the network, or ask an admin."
    ),
    "no_host_passes": _(
        "No online host meets “%(clause)s”. Wait for one, or submit again with another requirement."
    ),
    "no_host_passes_in_reach": _(
        "The hosts that meet the requirement are beyond this batch's reach (%(reach)s). "
        "Wait for one, or submit again with a wider reach."
    ),
    "no_host_passes_all": _(
        "No host that could otherwise run the jobs meets “%(requirement)s”. "
        "Wait for one, or submit again with another requirement."
    ),
    "preparing_jobs": _("The app is preparing the next jobs. Each starts once it is ready."),
    "no_host_by_owner": _(
        "Every online host within reach is kept by its owner for other apps or submitters. "
        "Ask an owner, or add a host."
    ),
    "jobs_too_long": _(
        "The jobs take longer than the owners of the suitable hosts allow. "
        "Split the work into shorter jobs, or ask an owner."
    ),
    "making_room": ngettext_lazy(
        "%(count)s host is making room for these jobs, by letting smaller ones end.",
        "%(count)s hosts are making room for these jobs, by letting smaller ones end.",
        "count",
    ),
    "hosts_busy": _("Nobody is ahead. The next job starts when a suitable host has room."),
    "soonest_host": _(
        "Nobody is ahead. Each job waits for the host that will finish it first, "
        "so slower hosts may stay idle."
    ),
    "others_ahead": _(
        "Others have had less than their share, and go first: %(submitters)s. "
        "This batch's turn comes as theirs run."
    ),
    "sharing": _("The hosts are busy, and are split by share with: %(submitters)s."),
    "own_batch_ahead": _(
        "Your batch %(batch)d, “%(name)s”, goes first. Raise this one's priority to change that."
    ),
    "owners_batch_ahead": _("Another batch of the owner's goes first."),
}
