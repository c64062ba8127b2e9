"""How often agents call: the more there are, the more seldom, so that together they cost the same.

Hosts that hold work are counted apart, and a crowd of idle ones does not slow their heartbeat.
"""

import random
from datetime import datetime

from django.conf import settings
from django.db.models import Count, Q

from scheduler.dispatch.models import Attempt, AttemptState, News
from scheduler.hosts.models import Client, Host, in_touch

HEARTBEAT_SECONDS = 5
POLL_SECONDS = 1
LONGEST_SECONDS = 3600
# Requests a second, from the whole pool.
IDLE_HEARTBEATS = 20
BUSY_HEARTBEATS = 100
POLLS = 30
REVIEWS = 100


def usual_heartbeat() -> float:
    return min(HEARTBEAT_SECONDS, settings.HOST_LEASE_SECONDS / 4)


def stretched_heartbeat(news: News, *, busy: bool) -> float:
    """0 while the hosts are few enough for the usual one."""
    seconds = news.busy_hosts / BUSY_HEARTBEATS if busy else news.idle_hosts / IDLE_HEARTBEATS
    return _spread(seconds) if seconds > HEARTBEAT_SECONDS else 0


def poll_pause(news: News) -> float:
    """For a host that finds no seat among those who wait for news."""
    return max(_spread((news.idle_hosts + news.busy_hosts) / POLLS), POLL_SECONDS)


def review_pause(news: News, seconds: float) -> float:
    """For an idle host that a round may need in so many ``seconds``."""
    return max(seconds, _spread(news.idle_hosts / REVIEWS))


def _spread(seconds: float) -> float:
    """Hosts that were switched on together soon call at different times."""
    return min(seconds, LONGEST_SECONDS) * random.uniform(0.75, 1.25)


def count_hosts(now: datetime) -> None:
    """Drained hosts call too, so they count."""
    hosts = Host.objects.enrolled().filter(in_touch(now))
    running = Attempt.objects.filter(state=AttemptState.RUNNING).values("host")
    agent, busy = Q(client=Client.AGENT), Q(pk__in=running)
    counts = hosts.aggregate(
        idle_hosts=Count("pk", filter=agent & ~busy),
        busy_hosts=Count("pk", filter=agent & busy),
        boinc_hosts=Count("pk", filter=~agent),
    )
    if not News.objects.filter(**counts).exists():
        News.objects.update_or_create(pk=1, defaults=counts)
