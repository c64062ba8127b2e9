"""A host's one request: report what ended, and take new work.

It is one transaction, and its queries do not grow with the attempts or the queue.
Locks are taken in the order host, batches, ledgers.
"""

import math
import re
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from django.db import transaction
from django.utils.translation import gettext as _

from batchyard import wire
from scheduler.batches import false_starts
from scheduler.batches.models import BatchState
from scheduler.database import statements
from scheduler.database.writing import save_all
from scheduler.dispatch import (
    assignments,
    backlog,
    claims,
    cooling,
    live_logs,
    news,
    outcomes,
    overruns,
    pacing,
    progress,
    queries,
    reports,
)
from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.errors import DiskFull, Refusal, TooLarge
from scheduler.files import disk
from scheduler.gauges import loads, soundings
from scheduler.hosts import enrolling, holders, leases, leaving, peers
from scheduler.hosts.models import Host
from scheduler.policy.choosing import Room
from scheduler.policy.rules import Rules
from scheduler.reasons import because
from scheduler.rounds import paces
from scheduler.site.models import SiteSettings

FOLLOWED_HEARTBEAT_SECONDS = 1
AT_ONCE_SECONDS = 0.1
MAX_HELD = 20_000

_TROUBLES = {
    wire.DISK_FULL: "host_disk_full",
    wire.IN_USE: "host_in_use",
    wire.ON_BATTERY: "host_on_battery",
    wire.OFF_HOURS: "host_off_hours",
    wire.DRAINING: "host_draining",
    wire.LEFT: "host_left",
}


class Exchange(NamedTuple):
    """What came of a request. The ``reply`` does not describe the attempts that were ``given``."""

    reply: wire.SyncReply
    given: list[Attempt]
    site: SiteSettings


def sync(
    host: Host, request: wire.SyncRequest, now: datetime, *, is_local: bool = False
) -> wire.SyncReply:
    """A request ``is_local`` if it comes from the server's own machine."""
    host.trouble = because(code) if (code := _TROUBLES.get(request.trouble)) else None
    noted = ["trouble", *holders.note(host, request.holdings), *loads.note(host, request.load)]
    noted += peers.note(host, request.peer, now, is_local=is_local)
    reply, given, site = exchange(host, request, now, noted=noted)
    if request.trouble == wire.LEFT and not request.held and not reply.incomplete:
        leaving.note(host, now)
    soundings.take(host, request.soundings, now)
    reply.sound = soundings.hand_out(host, now)
    reply.cool = cooling.unneeded(request.warm)
    reply.work = assignments.describe(given, site, now)
    reply.contents = assignments.small_contents(given, reply.work)
    return reply


def exchange(
    host: Host,
    request: wire.SyncRequest,
    now: datetime,
    gpu: str = "",
    call_in: float | None = None,
    noted: Collection[str] = (),
) -> Exchange:
    """With ``gpu``, new work is for the host's GPUs of that kind.

    The host is told when to call again by `pacing`, unless the caller tells it to ``call_in``.
    Its fields that the caller has ``noted`` are saved with its lease, which spares a commit.
    """
    _check(request)
    # The news is read first, so that whatever happens from here on wakes the host again.
    pool = news.current()
    if_busy, if_idle = (
        pacing.stretched_heartbeat(pool, busy=busy) if call_in is None else call_in
        for busy in (True, False)
    )
    reply = wire.SyncReply(
        ask_again_seconds=math.inf,
        news=pool.count,
        broadcasts=pool.broadcasts,
        takes_logs=True,
        relays=True,
    )
    site, regulation = queries.site_settings(), queries.regulation()
    try:
        _require_disk_room(request)
    except DiskFull:
        _renew_lease(host, now, if_busy, noted)
        raise
    checked = [reports.check(report, site) for report in request.reports]
    with transaction.atomic():
        statements.go_by_index()
        pause = if_busy if request.held or request.reports else if_idle
        _renew_lease(host, now, pause, noted, request.machine)
        choice = claims.Choice(host, regulation, site.rules, gpu)
        given = _exchange(choice, request, checked, site, reply, now)
        if (settled := if_busy if given or request.held else if_idle) != pause:
            _renew_lease(host, now, pause := settled)
    review = pacing.review_pause(pool, choice.review_seconds(now))
    reply.ask_again_seconds = min(
        reply.ask_again_seconds, review, pause or pacing.usual_heartbeat()
    )
    return Exchange(reply, given, site)


def _check(request: wire.SyncRequest) -> None:
    if not re.fullmatch(r"[\w-]{1,32}", request.request_id, re.ASCII):
        raise Refusal("invalid", _("A request id is 1 to 32 letters or digits."))
    if len(request.reports) > wire.MAX_ATTEMPTS or len(request.held) > MAX_HELD:
        text = _("A request can report at most %(limit)d attempts. Send the rest in the next.")
        raise TooLarge("too_large", text, limit=wire.MAX_ATTEMPTS)


def _require_disk_room(request: wire.SyncRequest) -> None:
    """Small results go into the database, which shares the disk. The host keeps them meanwhile."""
    if size := sum(len(file.data or b"") for report in request.reports for file in report.files):
        disk.require_room(size)


def _renew_lease(
    host: Host,
    now: datetime,
    pause: float,
    noted: Collection[str] = (),
    machine: wire.Machine | None = None,
) -> None:
    """This write also locks the host, so that its requests are served one at a time."""
    fields = leases.renewed(host, now, pause)
    fields |= enrolling.described(machine, host) if machine else {}
    for name, value in fields.items():
        setattr(host, name, value)
    save_all([host], [*fields, *noted])


def _exchange(
    choice: claims.Choice,
    request: wire.SyncRequest,
    checked: list[reports.Checked],
    site: SiteSettings,
    reply: wire.SyncReply,
    now: datetime,
) -> list[Attempt]:
    host, regulation, rules = choice.host, choice.regulation, choice.rules
    held = {item.attempt for item in request.held}
    reported = {report.attempt for report in request.reports}
    known = _attempts_of(host, held | reported)
    running = {key for key, attempt in known.items() if attempt.state == AttemptState.RUNNING}
    unheard = running - held - reported
    # An attempt that is simply still running takes no lock and no write.
    advanced = progress.advances(request.held, known)
    quiet = running & held - reported - advanced.keys() - {log.attempt for log in request.logs}
    stale, overdue = overruns.unenforced(host, request.held, known, rules, now)
    unsettled = [known[key] for key in known.keys() - (quiet - overdue)]

    # A host that missed its last reply gets that work again, and nothing more this time.
    if host.takes_work and not unheard:
        choice.make(_room_in(request), reply.news, now, request.reports)
    batch_ids = {a.job.batch_id for a in unsettled} | choice.batch_ids
    books = Books(host, batch_ids, regulation, now)
    loaded = books.load({attempt.job_id for attempt in unsettled})
    mine = {key: attempt for key, attempt in loaded.items() if attempt.host_id == host.pk}

    for key in (held | reported) & mine.keys():
        if outcomes.can_revive(mine[key]):
            outcomes.revive(books, mine[key])
    for key in advanced.keys() & mine.keys():
        progress.note(books, mine[key], advanced[key], rules)
    reports.take(books, checked, mine, site, reply)
    for key in overdue & mine.keys():
        if mine[key].state == AttemptState.RUNNING:
            overruns.end_overdue(books, mine[key], rules)
    live_logs.take(books, request.logs, mine)
    paces.learn(books, loaded, request.reports)
    books.save_attempts()
    false_starts.after_attempts(books.failed)
    started = choice.claim(books, request.request_id)
    books.save()
    if kept := backlog.kept(reply.news):
        kept.correct(books)

    live = {key: a for key, a in (known | mine).items() if a.state == AttemptState.RUNNING}
    spared = paces.spared(books, (mine[key] for key in held & mine.keys()))
    reply.stop = sorted(held - live.keys() - spared)
    reply.deadlines = {
        key: attempt.seconds_left(now) for key, attempt in live.items() if attempt.was_extended
    }
    reply.followed = [key for key, a in live.items() if a.followed_until and a.followed_until > now]
    if reply.followed:
        reply.ask_again_seconds = min(reply.ask_again_seconds, FOLLOWED_HEARTBEAT_SECONDS)
    queued = [item.attempt for item in request.held if not item.started and item.attempt in live]
    reply.hand_back = [k for k in queued if k in stale or _is_unwanted(known[k], books, rules)]
    reply.evict = [key for key, attempt in live.items() if attempt.to_split]
    if unheard or len(started) < choice.picks.total():  # Others took the jobs that it was to get.
        reply.ask_again_seconds = AT_ONCE_SECONDS
    again = sorted((mine[key] for key in unheard & live.keys() & mine.keys()), key=lambda a: a.pk)
    books.load_plans({attempt.job.batch_id for attempt in again})
    return again[: wire.MAX_ATTEMPTS] + started


def _room_in(request: wire.SyncRequest) -> Room:
    disk, seconds = request.free_disk_bytes, request.seconds_left
    return Room(
        cpus=max(request.free_cpus, 0),
        memory_bytes=max(request.free_memory_bytes, 0),
        ahead=max(request.ahead, 0),
        disk_bytes=math.inf if disk is None else max(disk, 0),
        gpus=max(request.free_gpus, 0),
        seconds=math.inf if seconds is None else seconds,
    )


def _is_unwanted(attempt: Attempt, books: Books, rules: Rules) -> bool:
    """Whether one of `_attempts_of` had better not start."""
    batch = books.batches.get(attempt.job.batch_id, attempt.job.batch)
    is_forbidden = batch.network and not rules.allow_network
    return batch.state == BatchState.PAUSED or is_forbidden or not books.host.takes_work


def _attempts_of(host: Host, keys: set[str]) -> dict[str, Attempt]:
    """The host's running attempts and those that it names, unless their batch is deleted."""
    running = {attempt.key: attempt for attempt in queries.running_on(host.pk)}
    others = [pk for key in keys - running.keys() if (pk := Attempt.pk_in(key))]
    ended = queries.attempts_numbered(others) if others else []
    return running | {a.key: a for a in ended if a.host_id == host.pk and a.key in keys}
