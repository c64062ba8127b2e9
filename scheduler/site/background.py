"""Work for Celery, done once at a time.

A task is only a nudge. The database says what is unfinished, and the sweep queues it
again, so a message that is lost, or a worker that dies, loses nothing.
"""

import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from celery import current_app
from django.conf import settings
from django.db import Error, connection, transaction
from django.db.models import Q
from django.utils import timezone
from kombu.exceptions import OperationalError as BrokerError

from scheduler.site.models import Lease

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=30)
SEATS = 3
"""Workers that one submitter can hold for one kind of task, so slow hooks delay nobody else."""


class Superseded(Exception):
    """The work is no longer this worker's to do."""


def _key(task: str, args: tuple[int, ...]) -> str:
    return ":".join([task, *map(str, args)])


def _expiry() -> datetime:
    return timezone.now() + LEASE


def schedule(task: str, *args: int) -> None:
    """Queue a task of `scheduler.tasks` after the commit, unless it is queued or running."""

    def send() -> None:
        key = _key(task, args)
        if Lease.objects.filter(key=key, expires_at__gt=timezone.now()).exists():
            return
        Lease.objects.filter(key=key, expires_at__lte=timezone.now()).delete()
        if not Lease.objects.get_or_create(key=key, defaults={"expires_at": _expiry()})[1]:
            return
        try:
            current_app.tasks[f"scheduler.tasks.{task}"].apply_async(args, retry=False)
        except BrokerError as error:
            logger.warning("%s is left to the sweep, since the broker is down: %s", key, error)
            Lease.objects.filter(key=key, holder="").delete()

    # Whatever goes wrong, the request has succeeded, and the sweep finds the work.
    transaction.on_commit(send, robust=True)


class Claim:
    """A worker's hold on a piece of work. Long work calls `renew` as it goes."""

    def __init__(self, key: str) -> None:
        self._key = key
        self._holder = uuid.uuid4().hex
        self._renewed = time.monotonic()

    def take(self) -> bool:
        Lease.objects.get_or_create(key=self._key, defaults={"expires_at": _expiry()})
        free = Lease.objects.filter(Q(holder="") | Q(expires_at__lte=timezone.now()), key=self._key)
        return bool(free.update(holder=self._holder, expires_at=_expiry()))

    def renew(self) -> None:
        if time.monotonic() - self._renewed > 5:
            self._renewed = time.monotonic()
            mine = Lease.objects.filter(key=self._key, holder=self._holder)
            if not mine.update(expires_at=_expiry()):
                raise Superseded

    def release(self) -> None:
        Lease.objects.filter(key=self._key, holder=self._holder).delete()


def renew_all(*claims: Claim) -> None:
    for claim in claims:
        claim.renew()


@contextmanager
def claimed(task: str, *args: int) -> Iterator[Claim | None]:
    """Claim a piece of work, or give None if another worker has it.

    After an error the lease is left to lapse, which spaces out the next try.
    """
    claim = Claim(_key(task, args))
    if not claim.take():
        yield None
        return
    try:
        yield claim
    except Superseded:
        logger.info("Dropped %s, which was no longer needed", _key(task, args))
    claim.release()


@contextmanager
def seated(task: str, submitter_id: int) -> Iterator[Claim | None]:
    """Claim one of a submitter's seats for a kind of task, or give None if all are taken.

    Over all kinds, a submitter leaves a third of a worker's threads to the others.
    """
    theirs = f"seat:{submitter_id}:"
    seats = (Claim(_key(theirs + task, (number,))) for number in range(SEATS))
    seat = next((seat for seat in seats if seat.take()), None)
    taken = Lease.objects.filter(key__startswith=theirs, expires_at__gt=timezone.now())
    try:
        yield seat if seat and taken.count() <= max(settings.HOOK_THREADS * 2 // 3, 1) else None
    finally:
        if seat:
            seat.release()


@contextmanager
def held(key: str) -> Iterator[None]:
    """Hold a lease of one's own from another thread, for work that cannot stop to renew it."""
    claim, done = Claim(key), threading.Event()

    def keep() -> None:
        while not done.wait(LEASE.total_seconds() / 5):
            try:
                Lease.objects.update_or_create(key=key, defaults={"expires_at": _expiry()})
            except Error as error:
                logger.warning("%s could not be renewed: %s", key, error)
            connection.close()

    claim.take()
    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        done.set()
        keeper.join()
        claim.release()
