"""A BOINC client's call, put to `syncing.exchange` as our own agent's would be."""

import secrets
from collections.abc import Collection
from datetime import datetime

from django.utils.translation import gettext as _

from batchyard import wire
from scheduler.boinc import hosts, no_work, pacing, results, signing, work
from scheduler.boinc.machines import CPU
from scheduler.boinc.replies import Message, Reply
from scheduler.boinc.requests import Finished, Request
from scheduler.dispatch import backlog, news, syncing
from scheduler.dispatch.models import Attempt
from scheduler.errors import Refusal
from scheduler.hosts import enrolling
from scheduler.hosts.models import EnrolmentToken, Host
from scheduler.policy import targets
from scheduler.policy.choosing import Room
from scheduler.site.models import SiteSettings
from scheduler.volunteers import for_clients

ABORTED = 6
OVER_A_BOUND = (196, 197, 198)  # Of disk, time and memory.
DYING_SECONDS = 75
"""A client reports an abort at once, and kills a program that ignores it a minute later. If it is
acknowledged in between, it forgets the program, which then runs on."""

SHUT_OUT_SECONDS, RETRY_SECONDS = 3600, 60
_NO_ROOM = Room(0, 0)


def answer(
    host: Host, token: EnrolmentToken, request: Request, base_url: str, now: datetime
) -> Reply:
    aborts = _aborts(host, request.finished, now)
    noted = hosts.noted(host, token, request) | {"boinc_aborts": aborts}
    for name, value in noted.items():
        setattr(host, name, value)
    pool, computer = news.current(), request.computer
    asks = any(wish.asks for wish in computer.wishes.values())
    waiting = backlog.ready_batches(pool.count) if asks else []
    rooms = pacing.rooms(host, computer, waiting)
    visit = _Visit(host, request, now, pacing.delay(pool.boinc_hosts), noted)
    first = visit.ask(rooms)

    dying = {name for name, at in aborts.items() if now.timestamp() - at < DYING_SECONDS}
    held = set(request.held)
    reply = Reply(
        call_in=visit.call_in,
        new_host_id=None if host.pk == request.host_id else host.pk,
        acknowledged=[name for name in first.accepted + first.refused if name not in dying],
        aborted=[name for name in first.stop if name in held],
        aborted_unless_started=[name for name in first.hand_back if name in held],
        deadlines={
            name: _deadline(request, left, now)
            for name, left in first.deadlines.items()
            if name in held
        },
        dropped_files=work.unneeded(request.sticky_files, host.pool),
        drops_trickles=request.has_trickles,
        parts=[
            for_clients.greeting(host, request.preferences_time),
            signing.key_for(request.signing_key),
            work.describe(visit.given, visit.site, base_url, _clock_ahead(request, now)),
        ],
    )
    if asks and not visit.given:
        reply.messages = no_work.explain(host, computer, waiting, now, has_room=bool(rooms))
    if not signing.knows(request.signing_key):  # It can still run the programs that it has.
        text = _(
            "This computer cannot check the project's new programs, since it has another key. "
            "Remove this project from BOINC, and add it again."
        )
        reply.messages.append(Message(text, is_notice=True))
    return reply


def refusal(refused: Refusal, request: Request | None) -> Reply:
    """A client that is shut out has to be told by its owner what to do, and stops its jobs."""
    is_shut_out = refused.status == 403
    seconds = SHUT_OUT_SECONDS if is_shut_out else RETRY_SECONDS
    message = Message(str(refused), is_notice=is_shut_out)
    held = request.held if request and is_shut_out else []
    return Reply(call_in=seconds, quiet_for=seconds, messages=[message], aborted=held)


class _Visit:
    """One exchange for each device that asks for work. The first carries the reports."""

    site: SiteSettings

    def __init__(
        self, host: Host, request: Request, now: datetime, call_in: int, noted: Collection[str]
    ) -> None:
        self.host, self.now, self.call_in, self._noted = host, now, call_in, noted
        self.given: list[Attempt] = []
        self._held = [*request.held, *request.postponed]
        self._finished = request.finished
        machine = request.computer.machine
        self._machine = machine if enrolling.has_changed(host, machine) else None

    def ask(self, rooms: dict[str, Room]) -> wire.SyncReply:
        """Returns the first exchange's reply, which speaks of all that the client had."""
        (device, room), *others = rooms.items() or [(CPU, _NO_ROOM)]
        reply = self._exchange(results.reports(self.host, self._finished), device, room)
        self._held += reply.incomplete
        if stale := [attempt for attempt in self.given if self._is_stale(attempt)]:
            self.given = [attempt for attempt in self.given if attempt not in stale]
            returned = [wire.Report(attempt.key, wire.Outcome.RETURNED) for attempt in stale]
            self._exchange(returned, device, _NO_ROOM if self.given else room)
        for device, room in others:
            self._exchange([], device, room)
        return reply

    def _exchange(self, reports: list[wire.Report], device: str, room: Room) -> wire.SyncReply:
        # The client does not say which jobs have started, and spares those by itself.
        held = [*self._held, *(attempt.key for attempt in self.given)]
        request = wire.SyncRequest(
            wire.VERSION,
            secrets.token_hex(8),
            free_cpus=room.cpus,
            free_memory_bytes=room.memory_bytes,
            ahead=room.ahead,
            held=[wire.Held(name, started=False) for name in held],
            reports=reports,
            machine=self._machine,
        )
        exchange = syncing.exchange(self.host, request, self.now, device, self.call_in, self._noted)
        self.given += exchange.given
        self.site, self._machine = exchange.site, None
        return exchange.reply

    def _is_stale(self, attempt: Attempt) -> bool:
        """Whether the client would throw away a lost job that is to be sent again."""
        if attempt.created_at == self.now:
            return False
        runs = {target.removesuffix(targets.NATIVE) for target in self.host.offer.targets}
        return attempt.seconds_left(self.now) <= 0 or attempt.target not in runs


def _aborts(host: Host, finished: list[Finished], now: datetime) -> dict[str, float]:
    return {
        each.name: host.boinc_aborts.get(each.name, now.timestamp())
        for each in finished
        if each.state == ABORTED or each.exit_status in OVER_A_BOUND
    }


def _clock_ahead(request: Request, now: datetime) -> int:
    """Deadlines are read on the host's clock, and one that runs ahead would abort every job."""
    return int(min(max(request.clock - now.timestamp(), 0), 10**9))


def _deadline(request: Request, seconds_left: float, now: datetime) -> float:
    """Sent at every call, since a reply may be lost. The same value twice is logged as an error."""
    return (
        round(now.timestamp() + seconds_left + _clock_ahead(request, now))
        + request.seqno % 1000 / 1000
    )
