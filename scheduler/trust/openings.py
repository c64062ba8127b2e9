"""The jobs of batches with a quorum that one host may run: other owners', and of its class."""

from collections import Counter
from collections.abc import Collection
from datetime import datetime, timedelta

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from scheduler.batches.models import Job, JobState
from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.hosts.models import Host
from scheduler.policy import trust
from scheduler.policy.facts import BatchFacts
from scheduler.policy.rules import Rules
from scheduler.regulation.models import CopyRequest
from scheduler.trust import resting, tally

MAX_LEAD = 2000
"""A host gets no further window of a batch while so many jobs there wait for other hosts."""


class Openings:
    """In ``batches``. ``avoided`` are the jobs that are kept from the host, having failed there."""

    def __init__(
        self,
        host: Host,
        batches: Collection[int],
        avoided: Collection[int],
        rules: Rules,
        now: datetime,
    ) -> None:
        self._host = host
        avoided = {*avoided, *resting.left_to_other_owners(host, batches, now)}
        running, reported = Q(state=AttemptState.RUNNING), Q(state=AttemptState.REPORTED)
        comparable = Q(host_class__in=["", trust.class_of(host.platform, host.attributes)])
        lately = now - timedelta(seconds=rules.class_wait_seconds)
        in_the_way = Attempt.objects.filter(
            (comparable & tally.by_owner_of(host) & (running | reported))
            | (~comparable & running & (Q(deadline__gt=now) | Q(host=host)))
            | (~comparable & reported & Q(ended_at__gt=lately)),
            job=OuterRef("pk"),
        )
        self._closed = Q(Exists(in_the_way)) | Q(pk__in=avoided)

    def ready(self, batches: Collection[BatchFacts]) -> dict[int, int]:
        """How many attempts each batch has for the host, apart from copies of stragglers."""
        ids = [batch.id for batch in batches]
        by_batch = _waiting(ids).values("batch")
        counts = by_batch.annotate(rows=Count("pk"), closed=Count("pk", filter=self._closed))
        waiting = {row["batch"]: (row["rows"], row["closed"]) for row in counts}
        further = _by_batch(self._further(ids))
        ready = {}
        for batch in batches:
            rows, closed = waiting.get(batch.id, (0, 0))
            within_reach = batch.ready if closed < MAX_LEAD else rows
            ready[batch.id] = max(within_reach - closed, 0) + further[batch.id]
        return ready

    def copies(self, batches: Collection[int]) -> dict[int, int]:
        found = _by_batch(self.stragglers(batches))
        return {pk: found[pk] for pk in batches}

    def first(self, batch: int, count: int) -> list[Job]:
        """The first jobs of those that are `ready`, in order."""
        kinds = self._further([batch]), _waiting([batch]).exclude(self._closed)
        rows = [job for jobs in kinds for job in jobs.order_by("index")[:count]]
        return sorted(rows, key=lambda job: job.index)[:count]

    def stragglers(self, batches: Collection[int]) -> QuerySet[Job]:
        wanted = CopyRequest.objects.open_to(self._host.pk).filter(batch__in=batches)
        return Job.objects.filter(pk__in=wanted.values("job"), lacking=0).exclude(self._closed)

    def _further(self, batches: Collection[int]) -> QuerySet[Job]:
        """The running jobs whose quorum needs more attempts, if these may run at the same time."""
        running = Job.objects.filter(batch__in=batches, state=JobState.RUNNING)
        return running.filter(lacking__gt=0, batch__copies=True).exclude(self._closed)


def join_quorum(books: Books, attempt: Attempt) -> None:
    """A trusted host starts a job alone. Whether it is checked is left until it has reported."""
    job, host = attempt.job, attempt.host
    if job.batch.version.definition.homogeneous:
        attempt.host_class = trust.class_of(host.platform, host.attributes)
    if not attempt.is_copy:
        wanted = job.lacking or (1 if books.records.trusts(job.batch.app_id) else job.batch.quorum)
        job.lacking = wanted - 1
        books.has_news |= bool(job.lacking) and not job.batch.waiting


def _waiting(batches: Collection[int]) -> QuerySet[Job]:
    return Job.objects.filter(batch__in=batches, state=JobState.WAITING, needs_hook=False)


def _by_batch(jobs: QuerySet[Job]) -> Counter[int]:
    return Counter(dict(jobs.values_list("batch").annotate(Count("pk"))))
