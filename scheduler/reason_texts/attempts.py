"""How an attempt ended."""

from typing import Any

from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext_lazy

TEXTS: dict[str, Any] = {
    "result_invalid": _("The app found the result invalid."),
    "result_rejected": _("The app found the result invalid: %(message)s"),
    "result_differs": _("Its result differs from the one on which other hosts agreed."),
    "no_agreement": _(
        "Too few of its results match (results: %(results)d, quorum: %(quorum)d). If the program's "
        "output varies, the app needs a compare hook, or homogeneous = true."
    ),
    "exit_status": _("The command exited with status %(status)d. See its logs."),
    "signal": _("The command was killed by signal %(signal)d. See its logs."),
    "error_line": _("Job %(job)s said “%(line)s”."),
    "not_started": _("The command could not be started: %(detail)s"),
    "output_missing": _(
        "The job did not write its output “%(detail)s”. Check the name under outputs."
    ),
    "output_too_large": _(
        "The output “%(detail)s” takes the job past its limit of %(limit_bytes)s. "
        "Write less, or ask an admin to raise the limit."
    ),
    "too_many_outputs": _(
        "The job wrote more than %(limit)d output files. Have it pack them into an archive."
    ),
    "bad_output_name": _("The output “%(detail)s” has a name that cannot be stored. Rename it."),
    "kernel_panic": _("The kernel of its virtual machine panicked. See the console in its log."),
    "bad_items": _("Its items could not be passed on. %(detail)s"),
    "over_time": _(
        "The job was stopped at its time limit, after %(used_seconds)s. Retry with a higher time "
        "limit: the pool allows %(most_seconds)s."
    ),
    "over_pool_time": _(
        "The job was stopped after %(used_seconds)s, since the pool allows %(most_seconds)s at "
        "most. Retry it as resumable, submit shorter jobs, or ask an admin to raise the maximum "
        "run time."
    ),
    "no_checkpoint": _(
        "The job was stopped at its time limit, after %(used_seconds)s, with no new checkpoint in "
        "%(names)s. Retry with the right names under resumable, or with a higher time limit."
    ),
    "bad_checkpoint": _(
        "The job was stopped at its time limit, after %(used_seconds)s, and its checkpoint could "
        "not be saved: %(detail)s"
    ),
    "over_memory": _(
        "The job was stopped when it used %(used_bytes)s of memory, having asked for "
        "%(limit_bytes)s. Retry with more memory, such as %(enough_bytes)s."
    ),
    "over_disk": _(
        "The job was stopped when it used %(used_bytes)s of disk, having asked for "
        "%(limit_bytes)s. Retry with more disk, such as %(enough_bytes)s."
    ),
    "job_goes_on": _("It was stopped. The job goes on from its checkpoint."),
    "moved_on": _("It was stopped after %(used_seconds)s. The job goes on from its checkpoint."),
    "superseded_by_split": _("The job was stopped so that it could be split."),
    "host_error": _("The host could not run the job: %(detail)s"),
    "interrupted": _("The host's agent stopped while the job ran."),
    "host_silent": _("The host went silent."),
    "host_banned": _("An admin banned the host."),
    "superseded": _("Another attempt finished first."),
    "too_many_losses": ngettext_lazy(
        "The job lost its host %(count)d time, so it may be what brings them down. "
        "Check its memory and disk use, then retry.",
        "The job lost its host %(count)d times, so it may be what brings them down. "
        "Check its memory and disk use, then retry.",
        "count",
    ),
}
