"""A batch's history."""

from typing import Any

from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext_lazy

TEXTS: dict[str, Any] = {
    "batch_submitted": _("Submitted."),
    "batch_start": _("Ready to run."),
    "batch_pause": _("Paused."),
    "batch_resume": _("Resumed."),
    "batch_finish": _("Finished."),
    "batch_cancel": _("Cancelled."),
    "batch_reject": _("Rejected."),
    "deadline_passed": _("The deadline had passed, and was extended to %(new_at)s."),
    "deadline_too_few_hosts": _(
        "The deadline shut out too many hosts, and was extended to %(new_at)s."
    ),
    "deadline_by_hand": _("The deadline was extended to %(new_at)s."),
    "batch_shared": _("Shared with %(group)s, read-only."),
    "batch_shared_in_full": _("Shared with %(group)s in full."),
    "batch_unshared": _("No longer shared with %(group)s."),
    "batch_handed_over": _("Handed over from %(former)s to %(heir)s."),
    "dataset_deleted": _("The dataset %(dataset)s has been deleted. Submit again with another."),
    "batch_reopen": _("Opened again."),
    "batch_closed": _("Closed to further jobs."),
    "batch_abandoned": _(
        "Closed by itself, since its script had not been heard from for %(absent_seconds)s. "
        "It opens again if the script adds a round."
    ),
    "cpus_changed": _("CPUs for each job were set to %(cpus)d."),
    "memory_changed": _("Memory for each job was set to %(memory_bytes)s."),
    "disk_changed": _("Disk for each job was set to %(disk_bytes)s."),
    "gpus_changed": _("GPUs for each job were set to %(gpus)d."),
    "time_limit_changed": _("The time limit of each job was set to %(time_limit_seconds)s."),
    "resumable_changed": _("The checkpoint files were set to %(resumable)s."),
    "job_split": _("Job %(job)s was split. New jobs: %(count)d."),
    "split_failed": _("Job %(job)s could not be split, and goes on whole. %(cause)s"),
    # Why it paused itself, for jobs that passed a limit.
    "jobs_held": _("The jobs that are left are held. %(cause)s"),
    "trial_held": _("The trial has ended with held jobs. %(cause)s"),
    "first_jobs_held": _("The batch paused itself, because its first jobs are held. %(cause)s"),
    "jobs_cancelled": ngettext_lazy(
        "Cancelled %(count)d job.", "Cancelled %(count)d jobs.", "count"
    ),
    "jobs_retried": ngettext_lazy("Retried %(count)d job.", "Retried %(count)d jobs.", "count"),
}
