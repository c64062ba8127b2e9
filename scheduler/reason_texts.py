"""The sentence for each code of `scheduler.reasons`."""

from typing import Any

from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext_lazy

TEXTS: dict[str, Any] = {
    # Why a batch was rejected, a job failed before it ran, or a package is plain.
    "hook_rejected": "%(message)s",
    "refused": "%(message)s",
    "hook_failed": _("The app's %(hook)s failed with %(error)s. An admin can see the details."),
    "hook_exited": _("The app's %(hook)s exited without an answer. An admin can see the details."),
    "hook_timed_out": _(
        "The app's %(hook)s was stopped after %(seconds)d s. An admin can raise its time limit."
    ),
    "internal_error": _("The server failed to prepare the batch. An admin can see the details."),
    # Why jobs wait.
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
    "no_host_with_cpus": _(
        "Each job needs %(cpus)d CPUs, and the largest suitable host has %(best)d. "
        "Submit again with fewer, or add a larger host."
    ),
    "no_host_with_memory": _(
        "Each job needs %(memory_bytes)s of memory, and the largest suitable host has "
        "%(best_bytes)s. Submit again with less, or add a larger host."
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
    "hosts_busy": _("Nobody is ahead. The next job starts when a suitable host has room."),
    "others_ahead": _(
        "Others have had less than their share, and go first: %(submitters)s. "
        "This batch's turn comes as theirs run."
    ),
    "sharing": _("The hosts are busy, and are split by share with: %(submitters)s."),
    "own_batch_ahead": _(
        "Your batch %(batch)d, “%(name)s”, goes first. Raise this one's priority to change that."
    ),
    "owners_batch_ahead": _("Another batch of the owner's goes first."),
    # Why one job has not ended.
    "jobs_ahead": ngettext_lazy(
        "%(count)d job of this batch goes before it.",
        "%(count)d jobs of this batch go before it.",
        "count",
    ),
    "job_held": _("It is held until the batch is resumed after its trial."),
    "job_next": _("It is this batch's next job."),
    "job_running": _("It is running on %(hosts)s."),
    "job_awaits_copy": _("It is slow on %(hosts)s, so a copy will start on a faster host."),
    "job_awaits_check": _("The app is checking its result."),
    "job_awaits_owner": _("It waits for a result from another owner's host, to compare with."),
    "job_results_differ": _("Its results differ, so it waits for one from a further owner's host."),
    "job_awaits_class": _(
        "It waits for a result from another owner's host of the same class (%(host_class)s). "
        "From %(open_at)s, any class may take it."
    ),
    "job_awaits_other_host": _("It failed on %(hosts)s, so other hosts get the next try."),
    # Why a host takes no work.
    "host_disk_full": _("Its disk is full, so it asks for no work until there is room."),
    "host_refuses_work": _("Its owner has told BOINC to take no new jobs from this site."),
    "host_resting": _(
        "Jobs keep going wrong on this host, but not on others. It rests until %(until_at)s, "
        "and is then tried again. See the logs of its attempts."
    ),
    # How an attempt ended.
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
    # A batch's history.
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
    "batch_reopen": _("Opened again."),
    "cpus_changed": _("CPUs for each job were set to %(cpus)d."),
    "memory_changed": _("Memory for each job was set to %(memory_bytes)s."),
    "jobs_cancelled": ngettext_lazy(
        "Cancelled %(count)d job.", "Cancelled %(count)d jobs.", "count"
    ),
    "jobs_retried": ngettext_lazy("Retried %(count)d job.", "Retried %(count)d jobs.", "count"),
}
