"""What every request of a host reads. Each query is compiled once: see `database.prepared`.

A column that is left out here still loads when it is used, at the price of a query for each row.
tests/dispatch/test_cost.py notices that.
"""

from collections.abc import Collection

from django.db.models import Count, Exists, OuterRef, QuerySet

from scheduler.batches.models import Batch, Job, JobState, Plan
from scheduler.database.prepared import Among, prepared
from scheduler.dispatch.models import Attempt, AttemptState, Output
from scheduler.hosts.models import Host
from scheduler.regulation import facts
from scheduler.regulation.models import CopyRequest, Regulation
from scheduler.site.models import SiteSettings
from scheduler.submitters.models import Ledger

_STANDING = ("quota_bytes", "share", "is_active", "approved", "scripts", "is_superuser")
_PLANNED = ("deadline", "running_for", "cohorts_running_for", "copies_running")
_BATCH = (
    *("submitter", "app", "version", "name", "state", "reason"),
    *("cpus", "memory_bytes", "reach", "own_command", "platforms", "checked", "quorum"),
    *("disk_bytes", "gpus", "time_limit_seconds", "mixed", "resumable", "requirement", "warm"),
    *("network", "image", "vm", "grows", "in_rounds", "is_pipeline", "adaptive"),
    *("wants", "held_cpus", "held_at", "environment", "barred"),
    *("total", "closed", "cursor", "running", "succeeded", "failed", "held", "cancelled"),
    *("hooks_jobs", "unprepared", "sequence", "trial", "on_trial", "strikes", "forgiven_at"),
    *("follows", "awaits", "has_steps"),
    *("priority", "copies", "arrival", "expected_seconds", "extended_to", "stored_record"),
    *("output_bytes", "log_bytes", "packaged", "to_package", "started_at", "finished_at"),
)


def _of(relation: str, fields: Collection[str]) -> list[str]:
    return [f"{relation}__{field}" for field in fields]


# Before any batch is locked.


@prepared
def host_with(digest: str) -> QuerySet[Host]:
    """The host whose credential has this digest, unless that is revoked."""
    return Host.objects.enrolled().filter(digest=digest)


@prepared
def _site_settings() -> QuerySet[SiteSettings]:
    return SiteSettings.objects.only("max_output_bytes", "max_log_bytes", "changed_rules")


def site_settings() -> SiteSettings:
    [site] = _site_settings() or [SiteSettings()]
    return site


@prepared
def _regulation() -> QuerySet[Regulation]:
    return Regulation.objects.only("stored_outlook", "shares")


def regulation() -> Regulation:
    [found] = _regulation() or [Regulation()]
    return found


def _glimpses() -> QuerySet[Attempt]:
    """Enough to tell which attempts need their batch locked. Deleted batches' are left out."""
    attempts = Attempt.objects.filter(job__batch__purge_at=None).select_related("job__batch")
    times = ("created_at", "deadline", "allowed_seconds", "progress", "followed_until")
    batch = _of("job__batch", ["state", "time_limit_seconds", "network"])
    return attempts.only("request_id", "state", "host", "to_split", "job__cohort", *batch, *times)


@prepared
def running_on(host: int) -> QuerySet[Attempt]:
    return _glimpses().filter(state=AttemptState.RUNNING, host=host)


@prepared
def attempts_numbered(ids: Collection[int]) -> QuerySet[Attempt]:
    return _glimpses().filter(Among("pk", ids))


@prepared
def attempt_on(host: int, pk: int) -> QuerySet[Attempt]:
    """With all that says which files it has."""
    attempts = Attempt.objects.filter(pk=pk, host=host, job__batch__purge_at=None)
    return attempts.select_related("job__batch__version", "job__batch__plan")


@prepared
def history_of(jobs: Collection[int]) -> QuerySet[Attempt]:
    """All the attempts of jobs that failed on a host, each with its job and its batch."""
    attempts = Attempt.objects.filter(Among("job", jobs), job__batch__purge_at=None)
    ends = ("state", "reason", "answer", "host", "created_at", "ended_at")
    related = ("job__state", "job__lacking", "job__cohort", *_of("job__batch", _BATCH))
    return attempts.select_related("job__batch").only(*ends, *related)


@prepared
def open_batches() -> QuerySet[Batch]:
    """With all that the policy is told of them, and whether each ``has_stragglers``."""
    owner = _of("submitter", [*_STANDING, "ledger__clock", "ledger__stored_bytes"])
    batches = facts.open_batches().defer(None).only(*_BATCH, *_of("schedule", _PLANNED), *owner)
    return batches.annotate(has_stragglers=Exists(CopyRequest.objects.filter(batch=OuterRef("pk"))))


@prepared
def copies_wanted(host: int) -> QuerySet[CopyRequest, tuple[int, int]]:
    """Each batch that has stragglers which this host could copy, and how many."""
    return CopyRequest.objects.open_to(host).values_list("batch").annotate(Count("pk"))


# The locks, in the order in which they are taken.


@prepared
def lock_batches(ids: Collection[int]) -> QuerySet[Batch]:
    return Batch.objects.visible().filter(Among("pk", ids)).locked().only(*_BATCH)


@prepared
def lock_ledgers(submitters: Collection[int]) -> QuerySet[Ledger]:
    ledgers = Ledger.objects.filter(Among("submitter", submitters)).select_related("submitter")
    totals = ("stored_bytes", "clock", "fresh_work", "fresh_waste")
    ledgers = ledgers.only(*totals, *_of("submitter", _STANDING))
    return ledgers.select_for_update(of=["self"]).order_by("pk")


# Under the locks.


@prepared
def attempts_of(jobs: Collection[int]) -> QuerySet[Attempt]:
    """On any host, and in any state."""
    return Attempt.objects.filter(Among("job", jobs)).select_related("job")


@prepared
def outputs_of(attempts: Collection[int]) -> QuerySet[Output]:
    """What was sent ahead of their reports."""
    return Output.objects.filter(Among("attempt", attempts)).defer("data")


@prepared
def plans_of(batches: Collection[int]) -> QuerySet[Plan]:
    """Each with its batch's version of the app."""
    plans = Plan.objects.filter(Among("batch", batches)).select_related("batch__version")
    return plans.only("stored_recipe", "batch__version__stored_definition")


@prepared
def ready_jobs(batch: int) -> QuerySet[Job]:
    """The rows that can be handed out, in order.

    Put as a range of states, only ``job_by_state`` gives that order. Where most rows were waiting
    when it last looked, PostgreSQL would else take an index that leads through all the ended ones.
    """
    waiting = Job.objects.filter(batch=batch, state__range=(JobState.WAITING, JobState.WAITING))
    return waiting.filter(needs_hook=False, cohort=None).order_by("state", "index")


@prepared
def jobs_to_copy(host: int, batches: Collection[int]) -> QuerySet[Job]:
    wanted = CopyRequest.objects.open_to(host).filter(Among("batch", batches))
    return Job.objects.filter(pk__in=wanted.values("job"))
