"""The state of the whole pool, read for the regulator or for a forecast."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import filterfalse
from typing import Any, cast

from django.db.models import BigIntegerField, F
from django.db.models.functions import Coalesce

from scheduler.batches.models import Batch
from scheduler.cohorts.models import Cohort
from scheduler.database.expressions import Epoch
from scheduler.database.sets import chunked
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.hosts.models import Host, Standing, in_touch
from scheduler.policy.draining import Fleet
from scheduler.policy.facts import AttemptFacts, HostFacts
from scheduler.policy.matching import Needs
from scheduler.policy.regulator import Situation
from scheduler.policy.shares import Holder, effective_shares
from scheduler.regulation import facts
from scheduler.regulation.models import Regulation
from scheduler.regulation.pool import EXPECTED_AT, Pool
from scheduler.site.models import SiteSettings
from scheduler.submitters.models import Submitter
from scheduler.trust.stalls import Stalls

IN_TOUCH = timedelta(seconds=15)
"""Three heartbeats."""


class Survey:
    """``extra`` is a batch that has not been submitted, to see how it would fare."""

    def __init__(self, now: datetime, extra: Batch | None = None) -> None:
        self.now = now
        self.rules = SiteSettings.load().rules
        self.regulation = Regulation.load()
        self.batches = {b.pk: b for b in [*facts.open_batches(), *filter(None, [extra])]}
        moving = filterfalse(Stalls(self.rules, now).is_stalled, self.batches.values())
        self.accounts = facts.accounts(moving, self.regulation, self.rules)
        self.lanes = [each for account in self.accounts for each in account.batches]
        self.attempts: dict[int, list[AttemptFacts]] = defaultdict(list)  # By lane.
        self.newest_attempt: dict[int, int] = {}  # Of each running job.

        kinds = {batch.needs for batch in self.batches.values()}
        kinds |= {cast(Needs, each.kind) for each in self.lanes if each.part_of}
        self.pool = Pool(kinds, now)
        self.hosts = self.pool.capacity()
        self.hosts_for = {kind: self.pool.capacity_for(kind) for kind in kinds}
        self.shares = self._shares()
        for account in self.accounts:
            account.share = self.shares.get(account.id, account.share)
        self._read_attempts()
        self._correct_batches()
        self._allow_for_rounds()

    def _shares(self) -> dict[int, float]:
        """Of the submitters who have work that some host can run."""
        power = self.hosts.power or 1
        runnable = (each for each in self.lanes if self.hosts_for[cast(Needs, each.kind)].power)
        active = {
            batch.submitter_id: Holder(
                batch.submitter.share, min(self.pool.given_by_owner[batch.submitter_id] / power, 1)
            )
            for batch in (self.batches[each.batch] for each in runnable)
        }
        return effective_shares(active, self._groups(active, power), self.rules)

    def _groups(self, active: Iterable[int], power: float) -> list[Holder]:
        members: dict[tuple[int, float], set[int]] = defaultdict(set)
        memberships = Submitter.groups.through.objects.filter(submitter__in=list(active))
        for group, share, user in memberships.values_list(
            "group", "group__share__share", "submitter"
        ):
            members[group, share or 0].add(user)
        return [
            Holder(share, min(self.pool.given_by_group[group] / power, 1), frozenset(users))
            for (group, share), users in members.items()
        ]

    def _read_attempts(self) -> None:
        lane = Coalesce(-F("job__cohort"), "job__batch", output_field=BigIntegerField())
        rows = Attempt.objects.filter(state=AttemptState.RUNNING).values_list(
            "pk", "job", lane, "host", Epoch("created_at"), Epoch("deadline"), "progress"
        )
        hosts, expected_at = dict(self.pool.hosts), dict(self.pool.expected_at)
        for profile, at in self._finishing({row[3] for row in rows} - hosts.keys()):
            hosts[profile.id], expected_at[profile.id] = profile.facts, at
        recently = (self.now - IN_TOUCH).timestamp()
        heard = {pk for pk, at in expected_at.items() if at >= recently}
        for pk, job, batch, host, sent_at, deadline, progress in rows:
            self.newest_attempt[job] = max(pk, self.newest_attempt.get(job, 0))
            where = hosts.get(host) or HostFacts(host, 0)
            live = AttemptFacts(job, where, sent_at, deadline, host in heard, progress)
            self.attempts[batch].append(live)

    def _finishing(self, ids: Collection[int]) -> Iterator[tuple[Any, ...]]:
        """Hosts that take no work but are in touch, such as drained ones, finish what they have."""
        hosts = Host.objects.enrolled().filter(in_touch(self.now)).exclude(standing=Standing.BANNED)
        for chunk in chunked(ids):
            yield from hosts.filter(pk__in=chunk).profiles(EXPECTED_AT)

    def _correct_batches(self) -> None:
        """The live attempts say more than the last pass's schedules."""
        ids = [-each.id for each in self.lanes if each.part_of]
        terms = self.batches | {each.lane: each for each in Cohort.objects.in_bulk(ids).values()}
        for each in (each for each in self.lanes if each.id in terms):
            its = terms[each.id]
            each.copies_running = self.copies_running(each.id)
            each.running_for = self.running_for(each.id)
            each.job_seconds = its.record.job_seconds(
                its.expected_seconds, each.running_for, self.rules
            )

    def _allow_for_rounds(self) -> None:
        """A batch in rounds has no end in sight, so its deadline moves on with every pass."""
        for each in (each for each in self.lanes if self.batches[each.batch].in_rounds):
            if not each.deadline_is_fixed or (each.deadline or 0) <= self.now.timestamp():
                each.deadline = None
            if each.is_planned and each.usual_turnaround is not None:
                each.allows_copies = False  # Dispatch makes them, and knows each job's size.

    def copies_running(self, batch_id: int) -> int:
        live = self.attempts.get(batch_id, [])
        return len(live) - len({attempt.job for attempt in live})

    def running_for(self, batch_id: int) -> float:
        """The mean work that a batch's live attempts have done on each core."""
        now, live = self.now.timestamp(), self.attempts.get(batch_id, [])
        return sum((now - a.sent_at) * a.host.pace for a in live) / len(live) if live else 0

    def situation(self) -> Situation:
        return Situation(
            accounts=self.accounts,
            hosts=self.hosts,
            attempts=self.attempts,
            outlook=self.regulation.outlook,
            waste=self.regulation.waste,
            calibration=self.regulation.calibration,
            hosts_for=self.hosts_for,  # type: ignore[arg-type]  # A mapping's keys are invariant.
            fleet=Fleet(self.pool.hosts, self.pool.fits),
        )
