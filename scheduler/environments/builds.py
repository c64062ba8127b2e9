"""What a host says of its build of a batch's environment.

A host that fails hands the job back, so no try is spent and nothing counts against the host. It
is barred from the batch, which pauses once no other host is likely to do better.
"""

import re
from datetime import datetime, timedelta

from django.db import transaction

from batchyard.blueprints import (
    BUILD_LOG_CHARACTERS,
    BUILD_SECONDS,
    BuildFailure,
    BuildOrder,
    BuildReport,
)
from scheduler.batches import lifecycle
from scheduler.batches.models import Batch, BatchState
from scheduler.dispatch import news, transfers
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.environments import locks
from scheduler.environments.models import Build, Environment
from scheduler.hosts.models import Host, Pool
from scheduler.hosts.profiles import Profile
from scheduler.phrases import storable
from scheduler.policy.matching import Needs, misfit
from scheduler.reasons import Reason, because
from scheduler.rounds import slots

ENOUGH_FAILURES = 3
"""So many hosts that all find fault with a file are believed, whatever others there are."""
MOST_NAMED = 10
_MARGIN = timedelta(seconds=30)
"""Well over the time between a building host's calls."""
_PACKAGE = re.compile(r"\w[\w.+!*=-]{0,200}", re.ASCII)


def take(host: Host, key: str, report: BuildReport, now: datetime) -> BuildOrder:
    batch = transfers.own_attempt(host, key).job.batch
    if not (environment := batch.environment):
        raise transfers.not_yours()
    if report.failure:
        _fail(batch, host, report.failure, now)
        return BuildOrder()
    if not report.built and (batch.state != BatchState.ACTIVE or host.pk in batch.needs.barred):
        return BuildOrder()
    built = report.built
    accepted = bool(built and locks.accept(environment, batch.reach, host, built, now))
    _stop_clocks(environment, host, now, is_first=accepted and _succeed(batch, host, now))
    return BuildOrder(
        environment.blueprint, locks.pins_for(environment, batch.reach, host), accepted
    )


@transaction.atomic
def _succeed(batch: Batch, host: Host, now: datetime) -> bool:
    """Returns whether it is the host's first success with this batch."""
    lifecycle.lock(batch)
    if batch.builds.filter(host=host, failed=False).exists():
        return False
    batch.builds.filter(host=host).delete()
    batch.builds.create(host=host, ended_at=now)
    return True


@transaction.atomic
def _stop_clocks(environment: Environment, host: Host, now: datetime, *, is_first: bool) -> None:
    """Keep the deadlines of the attempts that wait for a build ahead of it.

    Once it is there they count as sent just now, so that it is not taken for the host's slowness.
    """
    waiting = Attempt.objects.filter(
        host=host,
        state=AttemptState.RUNNING,
        job__batch__environment=environment,
        created_at__gte=now - timedelta(seconds=BUILD_SECONDS) - _MARGIN,
    )
    list(Batch.objects.filter(pk__in=waiting.values("job__batch")).locked().only("pk"))
    attempts = list(waiting.only("created_at", "deadline", "allowed_seconds"))
    for attempt in attempts:
        due = now + timedelta(seconds=attempt.allowed_seconds) + _MARGIN
        attempt.deadline = max(attempt.deadline or due, due)
        attempt.created_at = now if is_first else attempt.created_at
    Attempt.objects.bulk_update(attempts, ["created_at", "deadline"])


def _fail(batch: Batch, host: Host, failure: BuildFailure, now: datetime) -> None:
    outcome = {
        "ended_at": now,
        "failed": True,
        "own_trouble": failure.own_trouble,
        "missing": list(filter(_PACKAGE.fullmatch, failure.missing[:MOST_NAMED])),
        "log": storable(failure.log[-BUILD_LOG_CHARACTERS:], BUILD_LOG_CHARACTERS),
    }
    with lifecycle.changing(batch):
        batch.builds.update_or_create(host=host, defaults=outcome)
        if batch.state != BatchState.ACTIVE:
            return
        batch.barred = sorted({*batch.needs.barred, host.pk})
        is_locked = bool(batch.environment and locks.within(batch.environment, batch.reach))
        if _is_hopeless(batch, now, is_locked=is_locked):
            batch.barred = None  # When it is resumed, every host tries again.
            lifecycle.pause_itself(batch, _reason_to_pause(batch, is_locked=is_locked))
        news.announce()


def _is_hopeless(batch: Batch, now: datetime, *, is_locked: bool) -> bool:
    """Hosts' indexes differ. But a file that looks wrong is not left to wait for a busy host."""
    believed = batch.builds.filter(host__in=batch.needs.barred, failed=True, own_trouble=False)
    doubters = believed.exclude(host__pool=Pool.FOREIGN).count()
    is_suspect = doubters and not is_locked
    if is_suspect and doubters >= ENOUGH_FAILURES:
        return True
    others = _other_hosts(batch.needs, now)
    if is_suspect:
        taken = dict(slots.cpus_taken(batch.pk, [host.id for host in others]))
        return all(taken.get(host.id, 0) >= host.cpus for host in others)
    return not others


def _other_hosts(needs: Needs, now: datetime) -> list[Profile]:
    untried = Host.objects.online(now).exclude(pk__in=needs.barred).profiles()
    return [host for (host,) in untried if not misfit(needs, host.offer)]


def _telling_failure(batch: Batch) -> Build | None:
    """The latest of those that find fault with the file, or else the latest."""
    failures = batch.builds.filter(failed=True).select_related("host")
    since = failures.filter(ended_at__gte=batch.forgiven_at or batch.created_at)
    return (since or failures).order_by("own_trouble", "-ended_at").first()


def _reason_to_pause(batch: Batch, *, is_locked: bool) -> Reason:
    build = _telling_failure(batch)
    assert build
    if build.own_trouble:
        return because("env_host_trouble", name=batch.env, host=build.host.name)
    if is_locked:
        return because("env_lock_failed", name=batch.env)
    if build.missing:
        return because("env_packages_missing", name=batch.env, packages=", ".join(build.missing))
    return because("env_failed", name=batch.env)


def obstacle(needs: Needs, now: datetime) -> Reason | None:
    """Why an active batch waits, if the only hosts that could build it have gone since."""
    is_stuck = needs.barred and not _other_hosts(needs, now)
    return because("env_awaits_host") if is_stuck else None
