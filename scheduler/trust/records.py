"""Keeping hosts' track records, within one transaction of dispatch."""

import secrets
from collections import defaultdict
from datetime import datetime, timedelta
from functools import cached_property

from django.db import transaction

from scheduler.database.writing import save_all
from scheduler.dispatch import queries
from scheduler.dispatch.models import Attempt
from scheduler.hosts.models import Host
from scheduler.policy import trust
from scheduler.policy.rules import Rules
from scheduler.trust.models import TrackRecord

dice = secrets.SystemRandom()
"""A host must not be able to tell which of its results will be checked."""


class Records:
    """``host`` is the one whose results come in. Verdicts may be on any host's."""

    def __init__(self, host: Host, now: datetime) -> None:
        self._host, self._now = host, now
        self._verdicts: dict[tuple[int, int], TrackRecord] = {}  # What to add, by host and app.
        self._doubted: set[int] = set()

    @cached_property
    def _rules(self) -> Rules:
        return queries.site_settings().rules

    @cached_property
    def _clean(self) -> dict[int, int]:
        return defaultdict(int, self._host.track_records.values_list("app", "confirmed"))

    def trusts(self, app_id: int) -> bool:
        """Whether the host's results for an app are only spot-checked."""
        if self._rules.spot_check_fraction >= 1 or self._host.pk in self._doubted:
            return False
        return self._clean[app_id] >= self._rules.clean_results

    def waives_check(self, app_id: int) -> bool:
        return self.trusts(app_id) and dice.random() >= self._rules.spot_check_fraction

    def right(self, attempt: Attempt, work: float, *, confirmed: bool) -> None:
        verdicts = self._verdicts_on(attempt)
        verdicts.jobs_done += 1
        verdicts.work_done += work
        verdicts.confirmed += confirmed

    def doubt(self, attempt: Attempt) -> None:
        """End its host's clean record, for every app."""
        self._verdicts_on(attempt)
        self._doubted.add(attempt.host_id)

    def wrong(self, attempt: Attempt) -> None:
        """Another host's result was accepted, so the fault was this one's."""
        self.doubt(attempt)
        self._verdicts_on(attempt).wrong += 1

    def _verdicts_on(self, attempt: Attempt) -> TrackRecord:
        host, app = key = attempt.host_id, attempt.job.batch.app_id
        return self._verdicts.setdefault(key, TrackRecord(host_id=host, app_id=app))

    def save(self) -> None:
        if not self._verdicts:
            return
        blanks = [TrackRecord(host_id=host, app_id=app) for host, app in sorted(self._verdicts)]
        TrackRecord.objects.bulk_create(blanks, ignore_conflicts=True)
        rows = TrackRecord.objects.filter(host__in={host for host, _ in self._verdicts})
        records = list(rows.select_for_update().order_by("pk"))
        for record in records:
            if verdicts := self._verdicts.get((record.host_id, record.app_id)):
                self._add(record, verdicts)
            if record.host_id in self._doubted:
                record.confirmed = 0
        save_all(records, ["confirmed", "wrong", "jobs_done", "work_done"])
        self._verdicts.clear()

    def _add(self, record: TrackRecord, verdicts: TrackRecord) -> None:
        rests = record.wrong // trust.MAX_STRAIGHT_FAILURES
        record.wrong = 0 if verdicts.jobs_done else record.wrong + verdicts.wrong
        record.confirmed += verdicts.confirmed
        record.jobs_done += verdicts.jobs_done
        record.work_done += verdicts.work_done
        if record.wrong // trust.MAX_STRAIGHT_FAILURES > rests:
            until = self._now + timedelta(seconds=trust.rest_seconds(rests))
            host = Host.objects.filter(pk=record.host_id)  # Its lock comes before those now held.
            transaction.on_commit(lambda: host.update(resting_until=until), robust=True)
