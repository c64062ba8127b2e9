"""Draining hosts, banning them and putting them back. Each returns how many hosts it changed."""

from django.db.models import QuerySet
from django.utils import timezone

from scheduler.audit import log
from scheduler.dispatch import news, silence
from scheduler.hosts.models import Host, Standing
from scheduler.submitters.models import Submitter


def drain(hosts: QuerySet[Host], *, actor: Submitter) -> int:
    """They finish what they have. Draining does not lift a ban."""
    return _set(hosts.exclude(standing=Standing.BANNED), Standing.DRAINED, actor)


def ban(hosts: QuerySet[Host], *, actor: Submitter) -> int:
    count = _set(hosts, Standing.BANNED, actor)
    silence.give_up_on(Host.objects.filter(standing=Standing.BANNED), timezone.now())
    return count


def put_back(hosts: QuerySet[Host], *, actor: Submitter) -> int:
    hosts.update(resting_until=None)
    return _set(hosts, Standing.SERVING, actor)


def _set(hosts: QuerySet[Host], standing: Standing, actor: Submitter) -> int:
    count = log.update(hosts, actor=actor, standing=standing)
    news.announce()
    return count
