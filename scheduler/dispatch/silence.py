"""Running elsewhere the jobs of hosts that have gone silent, or been revoked or banned."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from scheduler.dispatch import outages, outcomes
from scheduler.dispatch.attempts import Move
from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.hosts.models import Host, Standing
from scheduler.reasons import because
from scheduler.regulation.models import Regulation
from scheduler.site.models import Milestone

OUTAGE = timedelta(seconds=15)
"""A longer gap between two sweeps means that the server itself was away."""


def sweep(now: datetime) -> None:
    last_sweep = Milestone.last("sweep")
    Milestone.mark("sweep", now)
    if not last_sweep or now - last_sweep > OUTAGE:
        Milestone.mark("back", now)
        outages.make_up_for(last_sweep or now, now)
    # After an outage every host looks silent, so each gets a whole lease to call in.
    back = Milestone.last("back") or now
    if now - back >= timedelta(seconds=settings.HOST_LEASE_SECONDS):
        give_up_on_silent_hosts(now)


def give_up_on_silent_hosts(now: datetime) -> None:
    give_up_on(Host.objects.gone(now), now)


def give_up_on(hosts: QuerySet[Host], now: datetime) -> None:
    running = Attempt.objects.filter(state=AttemptState.RUNNING, job__batch__purge_at=None)
    for pk in list(running.filter(host__in=hosts).values_list("host", flat=True).distinct()):
        with transaction.atomic():
            if host := hosts.select_for_update(no_key=True).filter(pk=pk).first():
                _lose(running.filter(host=pk), host, now)


def _lose(attempts: QuerySet[Attempt], host: Host, now: datetime) -> None:
    batch_of_job = dict(attempts.values_list("job", "job__batch"))
    books = Books(host, set(batch_of_job.values()), Regulation.load(), now)
    reason = because("host_banned" if host.standing == Standing.BANNED else "host_silent")
    for attempt in books.load(batch_of_job).values():
        if attempt.host_id == host.pk and attempt.state == AttemptState.RUNNING:
            outcomes.lose(books, attempt, Move.LOSE, reason)
    books.save()
