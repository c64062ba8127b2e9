from datetime import datetime
from typing import TYPE_CHECKING

from django.contrib.auth.models import Group
from django.db import models
from django.db.models import Case, F, Q, When
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from batchyard.wire import runners_for
from scheduler.apps.models import App, AppVersion
from scheduler.database.stored import Stored
from scheduler.hosts.models import Pool
from scheduler.policy.learning import JobRecord
from scheduler.policy.locality import Want
from scheduler.policy.matching import Needs
from scheduler.policy.rules import Rules
from scheduler.policy.targets import ANY
from scheduler.reasons import Reason, because
from scheduler.steps.kinds import StepKind
from scheduler.submitters.models import Ledger, Submitter

if TYPE_CHECKING:
    from scheduler.regulation.models import Schedule


class BatchState(models.TextChoices):
    PREPARING = "preparing", pgettext_lazy("batch", "preparing")
    REJECTED = "rejected", pgettext_lazy("batch", "rejected")
    ACTIVE = "active", pgettext_lazy("batch", "active")
    PAUSED = "paused", pgettext_lazy("batch", "paused")
    FINISHED = "finished", pgettext_lazy("batch", "finished")
    CANCELLED = "cancelled", pgettext_lazy("batch", "cancelled")


class JobState(models.TextChoices):
    WAITING = "waiting", pgettext_lazy("job", "waiting")
    RUNNING = "running", pgettext_lazy("job", "running")
    SUCCEEDED = "succeeded", pgettext_lazy("job", "succeeded")
    FAILED = "failed", pgettext_lazy("job", "failed")
    HELD = "held", pgettext_lazy("job", "held")
    CANCELLED = "cancelled", pgettext_lazy("job", "cancelled")


ENDED = (BatchState.REJECTED, BatchState.FINISHED, BatchState.CANCELLED)
UNDER_WAY = tuple(state for state in BatchState.values if state not in ENDED)
PACKAGE_DUE = Q(to_package__gt=F("packaged"))
_NOT_WAITING = F("running") + F("succeeded") + F("failed") + F("held") + F("cancelled")
JOBS_WAITING = F("total") - _NOT_WAITING


class BatchQuerySet(models.QuerySet["Batch"]):
    def visible(self) -> "BatchQuerySet":
        return self.filter(purge_at=None)

    def owned_by(self, user: Submitter) -> "BatchQuerySet":
        return self._shown().filter(submitter=user)

    def readable_by(self, user: Submitter) -> "BatchQuerySet":
        """Their own, and those shared with a group of theirs."""
        shared = Sharing.objects.filter(group__user=user)
        return self._shown().filter(Q(submitter=user) | Q(pk__in=shared.values("batch")))

    def shared_with(self, user: Submitter) -> "BatchQuerySet":
        return self.readable_by(user).exclude(submitter=user)

    def managed_by(self, user: Submitter) -> "BatchQuerySet":
        """Their own, and those shared in full."""
        shared = Sharing.objects.filter(group__user=user, full=True)
        return self._shown().filter(Q(submitter=user) | Q(pk__in=shared.values("batch")))

    def _shown(self) -> "BatchQuerySet":
        return self.visible().select_related("version__app", "schedule", "submitter", "remote")

    def active(self) -> "BatchQuerySet":
        """Active batches, which can be filtered by `Batch.ready` as ``ready_count``."""
        rows = Case(When(on_trial=True, then="total"), default="cursor")
        ready = rows - _NOT_WAITING - F("unprepared")
        return self.visible().filter(state=BatchState.ACTIVE).alias(ready_count=ready)

    def runnable(self) -> "BatchQuerySet":
        """Active batches that neither a full quota nor a trial keeps from preparing more jobs."""
        batches = self.active().exclude(on_trial=True, unprepared=0)
        return batches.filter(submitter__ledger__stored_bytes__lt=F("submitter__quota_bytes"))

    def locked(self) -> "BatchQuerySet":
        """Lock batches, and so their jobs and attempts: after a host, and before a ledger."""
        return self.select_for_update(of=["self"], no_key=True).order_by("pk")


class Batch(models.Model):
    """One submission. Jobs below ``cursor`` have rows; the rest exist only in the plan."""

    submitter = models.ForeignKey(
        Submitter, models.PROTECT, related_name="batches", verbose_name=_("submitter")
    )
    app = models.ForeignKey(App, models.PROTECT, related_name="batches", verbose_name=_("app"))
    version = models.ForeignKey(AppVersion, models.PROTECT, related_name="batches")
    name = models.CharField(_("name"), max_length=200)
    idempotency_key = models.CharField(max_length=200, blank=True)
    state = models.CharField(
        _("state"), max_length=10, choices=BatchState, default=BatchState.PREPARING, db_index=True
    )
    reason = models.JSONField(null=True, blank=True)

    # What each job needs.
    cpus = models.PositiveIntegerField(_("CPUs"), default=1)
    memory_bytes = models.PositiveBigIntegerField(_("memory"), default=0)
    disk_bytes = models.PositiveBigIntegerField(_("disk"), default=0)
    gpus = models.PositiveSmallIntegerField(_("GPUs"), default=0)
    runtime_seconds = models.PositiveIntegerField(null=True, blank=True)
    time_limit_seconds = models.PositiveIntegerField(default=0, help_text="If below the pool's.")
    mixed = models.BooleanField(default=False, help_text="Some jobs have a cohort's needs instead.")
    resumable = models.JSONField(default=list, blank=True, help_text="Its checkpoint files.")
    limits_raised = models.JSONField(default=dict, blank=True, help_text="When each last was.")
    requirement = models.TextField(_("requirement"), blank=True)
    network = models.BooleanField(_("network"), default=False)
    warm = models.BooleanField(default=False, help_text="A process may serve job after job.")
    image = models.CharField(_("container image"), max_length=1000, blank=True)
    vm = models.CharField(_("virtual machine"), max_length=1000, blank=True)
    env = models.CharField(max_length=1000, blank=True, help_text="The name of its file.")
    environment = models.ForeignKey(
        "scheduler.Environment", models.PROTECT, null=True, blank=True, related_name="batches"
    )
    barred = models.JSONField(null=True, blank=True, help_text="Hosts that failed to build it.")
    reach = models.CharField(_("reach"), max_length=10, choices=Pool, default=Pool.HOME)
    own_command = models.BooleanField(default=False)
    platforms = models.JSONField(default=list, blank=True, help_text="Its app's targets.")
    wants = models.JSONField(default=list, blank=True, help_text="Each a `locality.Want`.")

    # What its app asks of a result.
    checked = models.BooleanField(default=False, help_text="It needs a quorum, or validate.")
    quorum = models.PositiveSmallIntegerField(default=1)

    # What prepare_batch said.
    progress = models.FloatField(default=0)
    progress_message = models.CharField(max_length=200, blank=True)
    prepared = models.JSONField(null=True, blank=True)

    # Jobs. The five states are counted here, and the rest are waiting.
    total = models.PositiveIntegerField(_("jobs"), default=0)
    closed = models.BooleanField(default=False, help_text="The total will not grow.")
    grows = models.BooleanField(default=False, help_text="Its jobs come after it has started.")
    in_rounds = models.BooleanField(default=False, help_text="It grows as a script adds rounds.")
    is_pipeline = models.BooleanField(default=False, help_text="Its jobs are stages, and parts.")
    expected_rounds = models.PositiveIntegerField(default=0, help_text="If its script has said.")
    close_after_seconds = models.PositiveIntegerField(default=0, help_text="Without its script.")
    attended_at = models.DateTimeField(null=True, blank=True, help_text="Last, by its script.")
    abandoned = models.BooleanField(default=False, help_text="Closed, until its script is back.")
    cursor = models.PositiveIntegerField(default=0)
    running = models.PositiveIntegerField(default=0)
    succeeded = models.PositiveIntegerField(default=0)
    failed = models.PositiveIntegerField(default=0)
    held = models.PositiveIntegerField(default=0)
    cancelled = models.PositiveIntegerField(default=0)
    hooks_jobs = models.BooleanField(default=False, help_text="The app has prepare_job.")
    unprepared = models.PositiveIntegerField(default=0, help_text="Rows awaiting a hook.")
    sequence = models.PositiveBigIntegerField(default=0, help_text="Of the last job to end.")

    trial = models.PositiveSmallIntegerField(default=0, help_text="Jobs to try before the rest.")
    on_trial = models.BooleanField(default=False, help_text="The jobs without rows are held.")
    strikes = models.PositiveIntegerField(default=0, help_text="Failures before any success.")
    forgiven_at = models.DateTimeField(null=True, blank=True, help_text="Strikes count from here.")

    # Its place in a chain: see `scheduler.steps`.
    follows = models.CharField(max_length=6, choices=StepKind, blank=True, default="")
    awaits = models.BooleanField(default=False, help_text="The earlier batch has yet to succeed.")
    has_steps = models.BooleanField(default=False, help_text="Others follow it, or once did.")

    # For the policy.
    priority = models.IntegerField(default=0, help_text="Among its submitter's, higher first.")
    copies = models.BooleanField(default=True, help_text="A job may run on two hosts at once.")
    adaptive = models.BooleanField(default=True, help_text="Its rounds go by the hosts' times.")
    arrival = models.FloatField(default=0, help_text="Its submitter's clock when it started.")
    held_cpus = models.PositiveIntegerField(default=0, help_text="That had its wants at held_at.")
    held_at = models.DateTimeField(null=True, blank=True)
    expected_seconds = models.FloatField(null=True, blank=True, help_text="Until results say.")
    extended_to = models.DateTimeField(null=True, blank=True)
    stored_record = models.JSONField(default=dict, blank=True)
    record = Stored(JobRecord, "stored_record")

    # What it has produced.
    output_bytes = models.PositiveBigIntegerField(default=0)
    log_bytes = models.PositiveBigIntegerField(default=0)
    package_bytes = models.PositiveBigIntegerField(default=0)
    packaged = models.PositiveBigIntegerField(default=0, help_text="The last sequence packaged.")
    to_package = models.PositiveBigIntegerField(default=0, help_text="The last one asked for.")

    created_at = models.DateTimeField(_("submitted"), default=timezone.now)
    started_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(_("ended"), null=True, blank=True)
    keep = models.BooleanField(_("never expires"), default=False)
    expiry_warned_at = models.DateTimeField(null=True, blank=True)
    purge_at = models.DateTimeField(
        null=True,
        blank=True,
        help_text="Hides a batch that is deleted, or still being stored. Its rows go at this time.",
    )

    objects = BatchQuerySet.as_manager()

    class Meta:
        verbose_name = _("batch")
        verbose_name_plural = _("batches")
        constraints = [
            models.UniqueConstraint(
                fields=["submitter", "idempotency_key"],
                condition=Q(purge_at=None) & ~Q(idempotency_key=""),
                name="batch_submitted_once",
            )
        ]
        indexes = [
            models.Index(
                fields=["purge_at"], condition=Q(purge_at__isnull=False), name="batch_to_purge"
            ),
            models.Index(fields=["id"], condition=PACKAGE_DUE, name="batch_to_package"),
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("batch-detail", args=[self.pk])

    @property
    def needs(self) -> Needs:
        return Needs(
            self.cpus,
            self.memory_bytes,
            self.reach,
            self.own_command,
            tuple(self.platforms) or (ANY,),
            self.app_id,
            self.submitter_id,
            self.disk_bytes,
            self.gpus,
            runners_for(self.image, self.vm),
            self.network,
            self.requirement,
            tuple(want for want in self.all_wants if not want.is_soft),
            tuple(self.barred or ()),
        )

    @property
    def all_wants(self) -> tuple[Want, ...]:
        return tuple(map(Want._make, self.wants))

    def time_limit(self, rules: Rules) -> float:
        return rules.time_limit(self.time_limit_seconds)

    @property
    def is_resumable(self) -> bool:
        """Results that went on from one checkpoint would be no check on each other."""
        return bool(self.resumable) and self.quorum == 1

    @property
    def times_hosts(self) -> bool:
        """Jobs with needs of their own are too unlike to measure a host by."""
        return self.in_rounds and not self.mixed

    @property
    def is_planned(self) -> bool:
        """Its jobs go to the hosts that would end them first, and not to the first that asks."""
        return self.times_hosts and self.adaptive and self.quorum == 1

    @property
    def was_split(self) -> bool:
        """It has jobs beyond its recipe, and others that were narrowed."""
        return self.closed and not self.grows and self.total > self.plan.recipe.total

    @property
    def rows_differ(self) -> bool:
        """Its jobs may be other than the recipe gives them."""
        return self.hooks_jobs or self.grows or self.was_split

    @property
    def held_rows(self) -> int:
        """The jobs that are held for passing a limit, and not for a trial."""
        return self.held - (self.total - self.trial if self.on_trial else 0)

    @property
    def to_retry(self) -> int:
        return self.failed + self.held_rows

    @property
    def only_held_left(self) -> bool:
        more_to_come = self.on_trial or self.awaits
        return self.held > 0 and not more_to_come and self.done + self.held == self.total

    @property
    def done(self) -> int:
        return self.succeeded + self.failed + self.cancelled

    @property
    def waiting(self) -> int:
        return self.total - self.done - self.running - self.held

    @property
    def ready(self) -> int:
        """Waiting jobs of an active batch that have a row and need no hook."""
        without_rows = 0 if self.on_trial else self.total - self.cursor
        return self.waiting - without_rows - self.unprepared

    @property
    def rows_to_make(self) -> int:
        """How many more jobs may be given a row, and so a chance to run."""
        return (self.trial if self.on_trial else self.total) - self.cursor

    @property
    def state_without_row(self) -> JobState:
        if self.state == BatchState.CANCELLED:
            return JobState.CANCELLED
        return JobState.HELD if self.on_trial and not self.rows_to_make else JobState.WAITING

    @property
    def trial_is_over(self) -> bool:
        """The sample has ended or is held, and the rest wait for the submitter's word."""
        return self.on_trial and self.done + self.held_rows == self.trial

    @property
    def paused_itself(self) -> bool:
        return self.state == BatchState.PAUSED and self.reason is not None

    @property
    def failing_job(self) -> str | None:
        """The name of a job that shows why the batch paused itself. It may have tries left."""
        return self.reason.get("job") if self.reason and self.paused_itself else None

    @property
    def has_ended(self) -> bool:
        return self.state in ENDED

    @property
    def is_open(self) -> bool:
        """A script may add rounds to it."""
        return self.in_rounds and not self.closed and not self.has_ended

    @property
    def has_succeeded(self) -> bool:
        """An open batch that closed by itself may lack rounds."""
        is_over = self.state == BatchState.FINISHED and not self.abandoned
        return is_over and self.succeeded == self.total

    @property
    def package_due(self) -> bool:
        return self.to_package > self.packaged

    def has_forgiven(self, started_at: datetime) -> bool:
        """Whether it has been retried or resumed since an attempt started."""
        return self.forgiven_at is not None and started_at < self.forgiven_at

    def hindrance(self, ledger: Ledger) -> Reason | None:
        """What keeps any job of this batch from starting, whatever the hosts."""
        submitter = ledger.submitter
        if self.state == BatchState.PAUSED:
            return self.reason or because("paused")
        allowed = submitter.is_active and submitter.may_submit
        if not allowed or (self.own_command and not submitter.may_run_scripts):
            return because("not_allowed")
        if ledger.is_full:
            used, limit = ledger.stored_bytes, submitter.quota_bytes
            return because("quota_full", used_bytes=used, quota_bytes=limit)
        return None

    def may_start(self, ledger: Ledger) -> bool:
        too_soon = self.awaits and self.follows == StepKind.AFTER
        return self.state == BatchState.ACTIVE and not too_soon and not self.hindrance(ledger)

    @property
    def counts(self) -> dict[str, int]:
        return {"total": self.total} | {state: getattr(self, state) for state in JobState.values}

    @property
    def produced_bytes(self) -> int:
        return self.output_bytes + self.log_bytes + self.package_bytes

    @property
    def current_schedule(self) -> "Schedule | None":
        """None until the regulator has seen the batch, and again once it has ended."""
        return getattr(self, "schedule", None)

    @property
    def deadline(self) -> datetime | None:
        schedule = self.current_schedule
        if self.has_ended or self.is_pipeline:
            return None
        planned = schedule.deadline if schedule else None
        return max(filter(None, [planned, self.extended_to]), default=None)

    @property
    def eta(self) -> datetime | None:
        """None during a trial, or while an earlier batch has yet to succeed."""
        schedule = None if self.on_trial or self.awaits else self.current_schedule
        return schedule.likely if schedule and self.state == BatchState.ACTIVE else None


class Sharing(models.Model):
    """A group's members can see a batch and fetch its results, or, in full, control it too."""

    batch = models.ForeignKey(Batch, models.CASCADE, db_index=False, related_name="sharings")
    group = models.ForeignKey(Group, models.CASCADE, related_name="sharings")
    full = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["batch", "group"], name="shared_once")]

    def __str__(self) -> str:
        return f"{self.batch_id} shared with {self.group_id}"
