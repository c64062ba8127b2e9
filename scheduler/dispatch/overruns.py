"""Attempts that pass a limit of time, memory or disk. Their jobs are held, or go on elsewhere."""

import math
from collections.abc import Mapping
from datetime import datetime

from batchyard import wire
from batchyard.wire import Outcome
from scheduler import phrases
from scheduler.batches.lifecycle import JobMove
from scheduler.batches.models import MAX_FAILURES, Batch
from scheduler.cohorts.models import Cohort
from scheduler.dispatch import accounting, checkpoints, fates, outcomes
from scheduler.dispatch.attempts import Move
from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt
from scheduler.hosts.models import Client, Host
from scheduler.policy.rules import Rules
from scheduler.reasons import Reason, because
from scheduler.trust import tally

LIMITS = {
    Outcome.OVER_TIME: "time_limit_seconds",
    Outcome.OVER_MEMORY: "memory_bytes",
    Outcome.OVER_DISK: "disk_bytes",
}
"""The batch's column for each."""
GRACE_SECONDS = 60


def limits_of(terms: Batch | Cohort, rules: Rules) -> wire.Limits:
    return wire.Limits(terms.time_limit(rules), terms.memory_bytes, terms.disk_bytes)


def take(books: Books, attempt: Attempt, report: wire.Report, fault: str, rules: Rules) -> None:
    """``fault`` is why the checkpoint of an attempt that is over time could not be saved."""
    if report.outcome == Outcome.OVER_TIME:
        _of_time(books, attempt, rules, fault)
    elif report.outcome == Outcome.OVER_MEMORY:
        _of_space(books, attempt, report.outcome, report.peak_memory_bytes)
    else:
        _of_space(books, attempt, report.outcome, report.peak_disk_bytes)


def _of_time(books: Books, attempt: Attempt, rules: Rules, fault: str = "") -> None:
    if checkpoints.was_saved_by(attempt):
        outcomes.move_on(books, attempt, checkpoints.going_on(attempt), split=True)
    elif not checkpoints.may_replace(attempt):
        outcomes.lose(books, attempt, Move.INTERRUPT, checkpoints.going_on(attempt))
    else:
        _hold(books, attempt, Outcome.OVER_TIME, _time_reason(attempt, rules, fault))


def _time_reason(attempt: Attempt, rules: Rules, fault: str) -> Reason:
    batch, used, most = attempt.job.batch, attempt.elapsed_seconds or 0, rules.max_run_seconds
    if not _knows_limits(attempt.host):
        fault = phrases.gettext("Its host cannot save checkpoints.")
    if batch.is_resumable and fault:
        return because("bad_checkpoint", used_seconds=used, detail=fault)
    if batch.is_resumable:
        return because("no_checkpoint", used_seconds=used, names=", ".join(batch.resumable))
    # The maximum may have been raised since, and BOINC's client also keeps to an app's template.
    limit = attempt.job.terms.time_limit(rules)
    code = "over_time" if min(used, limit) < most else "over_pool_time"
    return because(code, used_seconds=used, most_seconds=most)


def _knows_limits(host: Host) -> bool:
    """Limits, checkpoints and runners all came with one release of the agent."""
    return bool(host.runners)


def _of_space(books: Books, attempt: Attempt, outcome: Outcome, peak: int | None) -> None:
    batch = attempt.job.batch
    limit = getattr(attempt.job.terms, LIMITS[outcome])
    if outcome == Outcome.OVER_DISK and not limit:
        books.load_plans([batch.pk])
        limit = batch.plan.recipe.bounds.disk_bytes
    if not limit:  # Then the limit was the host's own.
        reason = because("host_error", detail=phrases.gettext("It ran out of memory or disk."))
        outcomes.lose(books, attempt, Move.INTERRUPT, reason)
        return
    used = max(peak if peak and peak < 2**60 else 0, limit)
    sizes = {"used_bytes": used, "limit_bytes": limit, "enough_bytes": _rounded_up(2 * used)}
    _hold(books, attempt, outcome, because(outcome.value, **sizes))


def _rounded_up(size: int) -> int:
    """To two digits."""
    step = 10 ** max(len(str(size)) - 2, 0)
    return math.ceil(size / step) * step


def _hold(books: Books, attempt: Attempt, outcome: Outcome, reason: Reason) -> None:
    """It costs the submitter its time, and is held against neither the job's tries nor the host."""
    job = attempt.job
    books.move(attempt, Move.INTERRUPT, reason)
    accounting.failed(books, attempt)
    if attempt.created_at.timestamp() < job.batch.limits_raised.get(LIMITS[outcome], 0):
        fates.carry_on(books, job)
        return
    books.failed.append(attempt)
    if _is_confirmed(books, attempt):
        fates.carry_on(books, job, reason, how=JobMove.HOLD if job.may_be_held else JobMove.FAIL)
    else:
        job.losses += 1  # Which has other owners' hosts take the next try.
        fates.carry_on(books, job)


def _is_confirmed(books: Books, attempt: Attempt) -> bool:
    """Under a quorum it takes a second owner's word, unless none comes in as many tries as fail."""
    batch = attempt.job.batch
    if batch.quorum == 1:
        return True
    since = batch.forgiven_at or batch.created_at
    alike = [a for a in books.attempts_of(attempt.job) if a.overran and a.created_at >= since]
    hosts = Host.objects.filter(pk__in=[each.host_id for each in alike])
    return len(alike) >= MAX_FAILURES or tally.owners(hosts) > 1


def unenforced(
    host: Host, held: list[wire.Held], running: Mapping[str, Attempt], rules: Rules, now: datetime
) -> tuple[set[str], set[str]]:
    """Of an agent from before limits: the attempts to take back, and those to end as over time.

    It does not say when it starts one. So none may stay queued for longer than its limit,
    and one that it has had for twice as long has surely passed that.
    """
    stale, overdue = set[str](), set[str]()
    for item in held if host.client == Client.AGENT and not _knows_limits(host) else []:
        if attempt := running.get(item.attempt):
            allowed = attempt.job.terms.time_limit(rules) + GRACE_SECONDS
            age = (now - attempt.created_at).total_seconds()
            if not item.started and age > allowed:
                stale.add(item.attempt)
            elif age > 2 * allowed:
                overdue.add(item.attempt)
    return stale, overdue


def end_overdue(books: Books, attempt: Attempt, rules: Rules) -> None:
    attempt.elapsed_seconds = round((books.now - attempt.created_at).total_seconds())
    _of_time(books, attempt, rules)
