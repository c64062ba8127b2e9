"""Why a batch is not getting on. It is worked out when asked, so it is never stale."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property, partial

from django.utils import timezone

from scheduler.batches.models import Batch, BatchState, Job
from scheduler.boinc import signing
from scheduler.cohorts import cohorts, lanes
from scheduler.environments import builds
from scheduler.hosts import lacks
from scheduler.hosts.census import Census
from scheduler.hosts.models import Host
from scheduler.pipelines import explaining as pipelines
from scheduler.policy.choosing import too_long
from scheduler.policy.facts import BatchFacts
from scheduler.policy.matching import Needs, misfit
from scheduler.policy.rules import Rules
from scheduler.reasons import Reason, because
from scheduler.regulation import facts
from scheduler.regulation.models import Regulation
from scheduler.site.background import SEATS
from scheduler.site.models import SiteSettings
from scheduler.steps.standing import Standings
from scheduler.submitters import quota
from scheduler.submitters.models import Ledger, Submitter
from scheduler.trust import explaining
from scheduler.trust.stalls import Stalls

IN_LINE = (
    *("name", "priority", "submitter__username"),
    *("total", "running", "succeeded", "failed", "held", "cancelled"),
)
"""What is told of a batch that goes first."""


class Explainer:
    """Explains any number of batches with one look at the hosts.

    A ``reader`` with whom a batch is only shared learns nothing of its owner's quota or batches.
    Where a batch's jobs differ in their needs, only those of ``job`` count, if one is given.
    """

    def __init__(
        self, reader: Submitter | None = None, census: Census | None = None, job: Job | None = None
    ) -> None:
        self._reader, self._census, self._job = reader, census or Census(), job
        self.steps = Standings()
        self._ledgers: dict[int, Ledger] = {}
        self._preparing: dict[int, list[int]] = {}

    @cached_property
    def _rules(self) -> Rules:
        return SiteSettings.load().rules

    @cached_property
    def _queue(self) -> list[Batch]:
        """The batches with jobs waiting, in the order in which their next ones should go."""
        planned = Batch.objects.active().exclude(schedule__logical_start=None)
        batches = planned.select_related("submitter").only(*IN_LINE)
        ordered = batches.order_by("schedule__logical_end", "schedule__logical_start")
        return [batch for batch in ordered if batch.waiting]

    @cached_property
    def _draining_for(self) -> Counter[int]:
        """Of each batch, the hosts that do not have room for it yet."""
        drains = Regulation.load().outlook.drains
        return Counter(drain.batch for drain in drains if drain.held_until is None)

    def prefetch(self, batches: Iterable[Batch]) -> None:
        """Spare a query for each owner in a list."""
        owners = {batch.submitter_id for batch in batches if not batch.has_ended}
        ledgers = Ledger.objects.filter(submitter__in=owners).select_related("submitter")
        self._ledgers |= {ledger.submitter_id: ledger for ledger in ledgers}

    def may_tell_all(self, batch: Batch) -> bool:
        return not self._reader or self._reader.pk == batch.submitter_id

    def ahead_of(self, batch: Batch) -> list[Batch]:
        """The waiting batches that rank before this one."""
        ids = [queued.pk for queued in self._queue]
        return self._queue[: ids.index(batch.pk)] if batch.pk in ids else []

    def reason(self, batch: Batch) -> Reason | None:
        if batch.state == BatchState.PREPARING:
            return batch.reason or self._awaits_seat(batch)
        if reason := self.steps.reason(batch):
            return reason
        if batch.is_open and batch.state == BatchState.ACTIVE and batch.done == batch.total:
            return because("awaiting_jobs")
        is_under_way = batch.state == BatchState.ACTIVE and not batch.waiting
        if batch.has_ended or (is_under_way and not pipelines.is_between_runs(batch)):
            return because("trial_running") if batch.on_trial else batch.reason
        blocked = self.obstacle(batch)
        if blocked or (batch.running and not batch.is_pipeline):
            return blocked
        return self.place_in_line(batch)

    def place_in_line(self, batch: Batch) -> Reason:
        if batch.is_pipeline:
            return pipelines.delay(batch)
        if batch.hooks_jobs and not batch.ready:
            return because("preparing_jobs")
        ids = [job.lane for job in self._samples(batch)] if batch.mixed else [batch.pk]
        if count := sum(self._draining_for[pk] for pk in ids):
            return because("making_room", count=count)
        ahead = self.ahead_of(batch)
        if own := [other for other in ahead if other.submitter_id == batch.submitter_id]:
            if not self.may_tell_all(batch):
                return because("owners_batch_ahead")
            return because("own_batch_ahead", batch=own[0].pk, name=own[0].name)
        # Among batches that are being served, the order changes from one job to the next.
        rivals = self._queue if batch.running else ahead
        others = (str(b.submitter) for b in rivals if b.submitter_id != batch.submitter_id)
        if not (names := list(dict.fromkeys(others))):
            return because("soonest_host" if batch.is_planned else "hosts_busy")
        listed = ", ".join(names[:5]) + (", …" if names[5:] else "")
        return because("sharing" if batch.running else "others_ahead", submitters=listed)

    def _awaits_seat(self, batch: Batch) -> Reason | None:
        if batch.submitter_id not in self._preparing:
            preparing = Batch.objects.visible().filter(state=BatchState.PREPARING)
            preparing = preparing.exclude(remote__awaits_jobs=True)
            first = preparing.filter(submitter=batch.submitter_id).order_by("pk")[:SEATS]
            self._preparing[batch.submitter_id] = list(first.values_list("pk", flat=True))
        seated = self._preparing[batch.submitter_id]
        waits = len(seated) == SEATS and batch.pk > seated[-1]
        return because("awaits_preparing", count=SEATS) if waits else None

    def obstacle(self, batch: Batch) -> Reason | None:
        """What would keep the batch's jobs from starting even if it were their turn."""
        if batch.submitter_id not in self._ledgers:
            self._ledgers[batch.submitter_id] = quota.current(batch.submitter_id)
        hindrance = batch.hindrance(self._ledgers[batch.submitter_id])
        if hindrance and hindrance["code"] == "quota_full" and not self.may_tell_all(batch):
            return because("owners_quota_full")
        if not hindrance and batch.network and batch.needs.is_forbidden(self._rules):
            return because("network_forbidden")
        return (
            hindrance or self.no_host_for(batch) or self._unsigned(batch) or self._no_quorum(batch)
        )

    @cached_property
    def _withheld(self) -> set[int]:
        return signing.withheld_batches()

    def _unsigned(self, batch: Batch) -> Reason | None:
        def only_boinc(needs: Needs) -> bool:
            return all(kind.offer.is_boinc for kind in self._census.kinds(needs) if not kind.miss)

        needs = [job.needs for job in self._samples(batch)] if batch.mixed else [batch.needs]
        is_withheld = any(map(only_boinc, needs)) and batch.pk in self._withheld
        return because("unsigned") if is_withheld else None

    @cached_property
    def _stalls(self) -> Stalls:
        return Stalls(self._rules, timezone.now())

    def _no_quorum(self, batch: Batch) -> Reason | None:
        return explaining.of_batch(batch, self._stalls) if batch.quorum > 1 else None

    def no_host_for(self, batch: Batch) -> Reason | None:
        if batch.is_pipeline:
            return pipelines.obstacle(batch)
        if not batch.mixed:
            return self._no_host(batch.needs, lambda: facts.of_batch(batch, self._rules))
        for job in self._samples(batch):
            if lack := self._no_host(job.needs, partial(self._lane_of, job)):
                is_own = not self._job and self._census.kinds(job.needs)
                return because("like_job", job=job.name, cause=lack) if is_own else lack
        return None

    def _samples(self, batch: Batch) -> list[Job]:
        return [self._job] if self._job else cohorts.first_waiting(batch)

    def _lane_of(self, job: Job) -> BatchFacts:
        whole = facts.of_batch(job.batch, self._rules)
        parts = lanes.split(job.batch, whole, self._rules)
        return next((each for each in parts if each.id == job.lane), whole)

    def _no_host(self, needs: Needs, lane: Callable[[], BatchFacts]) -> Reason | None:
        if lack := lacks.of(needs, self._census):
            return lack
        if failed := builds.obstacle(needs, timezone.now()):
            return failed
        return because("jobs_too_long") if self._too_long_everywhere(needs, lane) else None

    def _too_long_everywhere(self, needs: Needs, lane: Callable[[], BatchFacts]) -> bool:
        if any(not kind.miss and not kind.limits_length for kind in self._census.kinds(needs)):
            return False
        jobs = lane()
        limited = Host.objects.online().filter(longest_job_seconds__gt=0).profiles()
        return all(too_long(jobs, h.facts) for (h,) in limited if not misfit(needs, h.offer))
