"""How an idle host learns at once that there is work, without asking for it."""

import threading
from time import monotonic

from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet

from batchyard import wire
from scheduler.database.prepared import prepared
from scheduler.dispatch import pacing
from scheduler.dispatch.models import News
from scheduler.http import bells, turns

MAX_WAIT_SECONDS = 25

# A waiter holds a thread of the web server, so some are always left for other requests.
_seats = threading.BoundedSemaphore(settings.WEB_THREADS * 2 // 3)
_bell = bells.Bell("news")


def announce() -> None:
    """Wake the waiting hosts once this transaction commits."""

    def raise_count() -> None:
        if not News.objects.update(count=F("count") + 1):
            News.objects.get_or_create(pk=1, defaults={"count": 1})
        _bell.ring()

    transaction.on_commit(raise_count, robust=True)


def announce_broadcast() -> None:
    """Have the hosts ask which broadcasts there are, once this transaction commits."""

    def raise_count() -> None:
        News.objects.get_or_create(pk=1)
        News.objects.update(broadcasts=F("broadcasts") + 1)

    transaction.on_commit(raise_count)
    announce()


@prepared
def _counters() -> QuerySet[News]:
    return News.objects.all()


def current() -> News:
    return next(iter(_counters()), None) or News()


def latest() -> int:
    return current().count


_lookout = bells.Lookout(_bell, latest)


def wait(seen: int, seconds: float) -> wire.News:
    """Return when the count is no longer ``seen``, or the time is up."""
    heard, news = _bell.rings, current()
    count, began = news.count, monotonic()
    if not _seats.acquire(blocking=False):
        return wire.News(count, pacing.poll_pause(news))
    try:
        end = began + min(seconds, MAX_WAIT_SECONDS)
        with turns.idle():
            while count == seen and monotonic() < end:
                heard, count = _lookout.next_look(heard, began)
        return wire.News(count)
    finally:
        _seats.release()
