"""Why a batch is not getting on. It is worked out when asked, so it is never stale."""

from functools import cached_property

from scheduler.batches.models import Batch, BatchState
from scheduler.hosts.models import Host
from scheduler.policy.matching import Misfit, Offer, nearest_miss
from scheduler.reasons import Reason, because
from scheduler.submitters import quota
from scheduler.submitters.models import Ledger


class Explainer:
    """Explains any number of batches with one look at the hosts."""

    def __init__(self) -> None:
        self._ledgers: dict[int, Ledger] = {}

    @cached_property
    def _offers(self) -> list[Offer]:
        kinds = Host.objects.online().values(*Offer.__annotations__).distinct()
        return [Offer(**kind) for kind in kinds]

    def reason(self, batch: Batch) -> Reason | None:
        if batch.state == BatchState.PAUSED:
            return because("paused")
        if batch.state != BatchState.ACTIVE or not batch.waiting:
            return batch.reason
        blocked = self._quota_full(batch.submitter_id) or self.no_host_for(batch)
        if blocked or batch.running:
            return blocked
        return because("preparing_jobs" if batch.hooks_jobs and not batch.ready else "hosts_busy")

    def _quota_full(self, submitter_id: int) -> Reason | None:
        if submitter_id not in self._ledgers:
            self._ledgers[submitter_id] = quota.current(submitter_id)
        ledger = self._ledgers[submitter_id]
        if not ledger.is_full:
            return None
        limit = ledger.submitter.quota_bytes
        return because("quota_full", used_bytes=ledger.stored_bytes, quota_bytes=limit)

    def no_host_for(self, batch: Batch) -> Reason | None:
        if not self._offers:
            return because("no_host_online")
        miss, offers = nearest_miss(batch.needs, self._offers) or (None, [])
        match miss:
            case Misfit.REACH:
                return because("no_host_in_reach", reach=batch.reach)
            case Misfit.SCRIPTS:
                return because("no_host_for_scripts")
            case Misfit.PLATFORM:
                return because("no_host_for_platform", platforms=", ".join(batch.platforms))
            case Misfit.CPUS:
                best = max(offer.cpus for offer in offers)
                return because("no_host_with_cpus", cpus=batch.cpus, best=best)
            case Misfit.MEMORY:
                need, best = batch.memory_bytes, max(offer.memory_bytes for offer in offers)
                return because("no_host_with_memory", memory_bytes=need, best_bytes=best)
        return None
