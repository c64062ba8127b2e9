"""Batches with a quorum that the online hosts can take no further. Only a small pool has any."""

from datetime import datetime
from functools import cached_property

from scheduler.batches.jobs import WINDOW
from scheduler.batches.models import Batch
from scheduler.hosts.models import Host
from scheduler.policy import trust
from scheduler.policy.matching import misfit
from scheduler.policy.rules import Rules
from scheduler.regulation import facts
from scheduler.trust import tally
from scheduler.trust.openings import Openings

FEW_HOSTS = 500
FEW_OWNERS = 10
"""With more of either, it costs too much to ask, and a stall is unlikely."""


class Stalls:
    """Answers for any number of batches with one look at the hosts."""

    def __init__(self, rules: Rules, now: datetime) -> None:
        self.rules, self.now = rules, now

    @cached_property
    def _online(self) -> list[Host]:
        online = Host.objects.online(self.now)
        return list(online) if online.count() <= FEW_HOSTS else []

    def _hosts_for(self, batch: Batch) -> list[Host]:
        needs = batch.needs
        return [host for host in self._online if not misfit(needs, host.offer)]

    def lacks_owners(self, batch: Batch) -> bool:
        return batch.quorum > 1 and 0 < tally.owners(self._hosts_for(batch)) < batch.quorum

    def is_stalled(self, batch: Batch) -> bool:
        """Its jobs wait, and each has had what the online hosts can give it."""
        if batch.quorum == 1 or not batch.started_at or batch.running or not batch.waiting:
            return False
        if batch.unprepared or (batch.hooks_jobs and batch.rows_to_make and batch.ready < WINDOW):
            return False
        kinds = {
            (host.owner_id, host.token_id, trust.class_of(host.platform, host.attributes)): host
            for host in self._hosts_for(batch)
        }
        work = [facts.of_batch(batch, self.rules)]
        return 0 < len(kinds) <= FEW_OWNERS and not any(
            Openings(host, [batch.pk], (), self.rules, self.now).ready(work)[batch.pk]
            for host in kinds.values()
        )
