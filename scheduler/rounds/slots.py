"""The slots that a batch in rounds can count on."""

import math
from collections.abc import Collection, Mapping
from datetime import datetime
from itertools import islice

from django.db.models import Count, QuerySet, Sum
from django.db.models.functions import Coalesce

from scheduler.batches.models import Batch
from scheduler.database.prepared import Among, prepared
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.hosts.models import Host
from scheduler.policy.matching import Needs, misfit
from scheduler.policy.sizes import Size

MOST_HOSTS = 2000


def count(needs: Needs, cpus: int, memory_bytes: int, gpus: int) -> int:
    """The jobs with these needs that fit in so much."""
    job = Size(max(needs.cpus, 1), needs.memory_bytes, gpus=needs.gpus)
    return max(job.times_in(Size(cpus, memory_bytes, gpus=gpus)), 0)


def _others_attempts(batch: int) -> QuerySet[Attempt]:
    return Attempt.objects.filter(state=AttemptState.RUNNING).exclude(job__batch=batch)


@prepared
def cpus_taken(batch: int, hosts: Collection[int]) -> QuerySet[Attempt, tuple[int, int]]:
    """On each of the hosts that has jobs of other batches."""
    attempts = _others_attempts(batch).filter(Among("host", hosts)).values_list("host")
    return attempts.annotate(cpus=Sum(Coalesce("job__cohort__cpus", "job__batch__cpus")))


def at_hand(batch: Batch, now: datetime, wanted: int) -> dict[int, int]:
    """By host: those that are free of others' work, or the batch's part of all if that is more.

    No more hosts are looked at than have the slots that are ``wanted``.
    """
    needs, whole, free = batch.needs, dict[int, int](), dict[int, int]()
    online = Host.objects.online(now).exclude(pk__in=needs.barred).order_by("-last_seen")
    fitting = (host for (host,) in online.profiles() if not misfit(needs, host.offer))
    hosts = list(islice(fitting, min(max(wanted, 100), MOST_HOSTS)))
    taken = dict(cpus_taken(batch.pk, [host.id for host in hosts]))
    for host in hosts:
        whole[host.id] = count(needs, host.cpus, host.memory_bytes, host.gpus) or 1
        free[host.id] = min(whole[host.id], max(host.cpus - taken.get(host.id, 0), 0) // batch.cpus)
    return _topped_up(free, whole, _fair_part(batch, sum(whole.values()))) if taken else whole


def _fair_part(batch: Batch, slots: int) -> int:
    rivals = _others_attempts(batch.pk).aggregate(n=Count("job__batch__submitter", distinct=True))
    return math.ceil(slots / (rivals["n"] + 1))


def _topped_up(free: Mapping[int, int], whole: Mapping[int, int], least: int) -> dict[int, int]:
    slots, lacking = dict(free), max(least - sum(free.values()), 0)
    for host, most in whole.items():
        slots[host] += (more := min(most - slots[host], lacking))
        lacking -= more
    return slots
