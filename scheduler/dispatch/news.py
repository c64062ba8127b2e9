"""How an idle host learns within a second that there is work, without asking for it."""

import threading
from time import monotonic, sleep

from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet

from batchyard import wire
from scheduler.database.prepared import prepared
from scheduler.database.sets import release_connection
from scheduler.dispatch import pacing
from scheduler.dispatch.models import News
from scheduler.http import turns

LOOK_SECONDS = 0.1
MAX_WAIT_SECONDS = 25

# A waiter holds a thread of the web server, so some are always left for other requests.
_seats = threading.BoundedSemaphore(settings.WEB_THREADS * 2 // 3)
_last_look = (float("-inf"), 0)
_looking = threading.Lock()


def announce() -> None:
    """Wake the waiting hosts once this transaction commits."""

    def raise_count() -> None:
        if not News.objects.update(count=F("count") + 1):
            News.objects.get_or_create(pk=1, defaults={"count": 1})

    transaction.on_commit(raise_count, robust=True)


@prepared
def _counters() -> QuerySet[News]:
    return News.objects.all()


def current() -> News:
    return next(iter(_counters()), None) or News()


def latest() -> int:
    return current().count


def _shared_look() -> int:
    """The count, read once an interval for all the waiters of this process."""
    global _last_look
    with _looking:
        if monotonic() - _last_look[0] >= LOOK_SECONDS:
            _last_look = (monotonic(), latest())
            release_connection()
        return _last_look[1]


def wait(seen: int, seconds: float) -> wire.News:
    """Return when the count is no longer ``seen``, or the time is up."""
    news = current()
    count = news.count
    if not _seats.acquire(blocking=False):
        return wire.News(count, pacing.poll_pause(news))
    try:
        end = monotonic() + min(seconds, MAX_WAIT_SECONDS)
        with turns.idle():
            while count == seen and monotonic() < end:
                sleep(LOOK_SECONDS)
                count = _shared_look()
        return wire.News(count)
    finally:
        _seats.release()
