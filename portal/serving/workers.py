"""Celery's workers and beat.

They have no signal handlers, so SIGTERM ends them at once, even inside a hook that would run
for an hour. That loses nothing: the task's lease lapses, and the sweep queues it again.
"""

import os
from collections.abc import Collection
from functools import partial

from celery import beat
from django.conf import settings

from portal.celery import app
from portal.serving import roles
from portal.serving.supervisor import Service

QUICK_THREADS = 4


def services(chosen: Collection[str]) -> list[Service]:
    by_role = [
        (roles.WORKER, Service("celery-quick", partial(_work, "quick", QUICK_THREADS))),
        (roles.WORKER, Service("celery-hooks", partial(_work, "hooks", settings.HOOK_THREADS))),
        (roles.BEAT, Service("celery-beat", _beat)),
    ]
    return [service for role, service in by_role if role in chosen]


def _work(queue: str, threads: int) -> None:
    os.environ["CELERY_SKIP_CHECKS"] = "1"  # Django's system checks, which only slow the start.
    app.WorkController(
        queues=[queue],
        pool_cls="threads",
        concurrency=threads,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    ).start()


def _beat() -> None:
    beat.Service(app, scheduler_cls=app.conf.beat_scheduler).start()
