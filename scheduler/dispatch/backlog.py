"""The batches under way, as the policy sees them. A process keeps them between requests.

They only say which batches to lock: what is then claimed depends on the locked rows alone. They
are read again whenever there is news, and otherwise as often as the regulator runs. In between,
each request corrects the batches and clocks that it locked. So a submitter whom another process
has served looks due at worst once, and is then seen as they are.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from time import monotonic

from scheduler.batches.models import Batch
from scheduler.database.instances import link
from scheduler.dispatch import queries
from scheduler.dispatch.books import Books
from scheduler.policy.facts import Account, BatchFacts
from scheduler.policy.rules import Rules
from scheduler.regulation import facts
from scheduler.regulation.models import Regulation

KEPT_SECONDS = 2.0
MANY = 500
"""A backlog of more batches takes longer to read, and is kept as much longer."""


class Backlog:
    """Threads share it, so an account or a batch is only ever replaced, and never changed."""

    def __init__(self, news: int, regulation: Regulation, rules: Rules) -> None:
        batches = queries.open_batches()
        self.news, self._rules = news, rules
        self.kept_until = monotonic() + KEPT_SECONDS * max(len(batches) / MANY, 1)
        self.wants_copies = any(batch.has_stragglers for batch in batches)  # type: ignore[attr-defined]
        self._schedules = {batch.pk: batch.current_schedule for batch in batches}
        self._accounts: dict[int, Account] = {}
        self.batches: dict[int, BatchFacts] = {}
        self._with_quorum: dict[int, bool] = {}  # Whether each may start attempts.
        self._planned: dict[int, bool] = {}  # Likewise.
        self._take_in(batches, regulation)

    def with_quorum(self) -> list[BatchFacts]:
        """The batches that may start attempts, of which not all would be for every host."""
        return self._among(self._with_quorum)

    def planned(self) -> list[BatchFacts]:
        """The batches in rounds that may start attempts, on the hosts that their plans choose."""
        return self._among(self._planned)

    def _among(self, may_start: Mapping[int, bool]) -> list[BatchFacts]:
        return [self.batches[pk] for pk, may in may_start.items() if may and pk in self.batches]

    def accounts(
        self, copies: Mapping[int, int], ready: Mapping[int, int] | None = None
    ) -> list[Account]:
        """As for the host that asks: the ``copies`` wanted from it, and the jobs ``ready`` for it.

        A batch that ``ready`` leaves out has as many for this host as for any.
        """

        def for_host(batch: BatchFacts) -> BatchFacts:
            if ready and (count := ready.get(batch.id)) is not None:
                batch = replace(batch, ready=max(count, 0), waiting=max(count, batch.waiting))
            wanted = batch.allows_copies and copies.get(batch.id)
            return replace(batch, copies_wanted=wanted) if wanted else batch

        accounts = list(self._accounts.values())
        if copies or ready:
            return [replace(each, batches=list(map(for_host, each.batches))) for each in accounts]
        return accounts

    def correct(self, books: Books) -> None:
        batches = [
            batch
            for pk, batch in books.batches.items()
            if pk in self.batches or (batch.mixed and pk in self._schedules)
        ]
        for batch in batches:
            link(batch, "schedule", self._schedules[batch.pk])
        self._take_in(batches, books.regulation)

    def _take_in(self, batches: Collection[Batch], regulation: Regulation) -> None:
        owners = {batch.pk: batch.submitter_id for batch in batches}
        fresh = {each.id: each for each in facts.accounts(batches, regulation, self._rules)}
        self.batches |= {batch.id: batch for each in fresh.values() for batch in each.batches}
        self._with_quorum = self._with_quorum | {
            b.pk: b.may_start(b.submitter.ledger) for b in batches if b.quorum > 1
        }
        self._planned = self._planned | {
            b.pk: b.is_planned and b.done < b.total and b.may_start(b.submitter.ledger)
            for b in batches
            if b.in_rounds
        }
        for pk in dict.fromkeys(owners.values()):
            before, now = self._accounts.get(pk), fresh.get(pk)
            others = [each for each in before.batches if each.batch not in owners] if before else []
            if account := now or before:
                theirs = [*others, *(now.batches if now else [])]
                self._accounts[pk] = Account(pk, account.share, account.clock, theirs)


_kept: Backlog | None = None


def read(news: int, regulation: Regulation, rules: Rules) -> Backlog:
    """``news`` is the count from before this reading."""
    global _kept
    backlog = _kept = Backlog(news, regulation, rules)
    return backlog


def kept(news: int) -> Backlog | None:
    """The last reading, if it still holds."""
    backlog = _kept
    holds = backlog and backlog.news == news and monotonic() < backlog.kept_until
    return backlog if holds else None


def ready_batches(news: int) -> list[BatchFacts]:
    """Those with jobs to hand out, for whoever only looks, and claims none."""
    backlog = kept(news) or read(news, queries.regulation(), queries.site_settings().rules)
    return [batch for account in backlog.accounts({}) for batch in account.batches if batch.ready]
