"""Celery's workers and beat.

They have no signal handlers, so SIGTERM ends them at once, even inside a hook that would run
for an hour. That loses nothing: the task's lease lapses, and the sweep queues it again.
"""

import os
from functools import partial

from celery import beat
from django.conf import settings

from portal.celery import app
from portal.serving.supervisor import Service

QUICK_THREADS = 4


def services() -> list[Service]:
    return [
        Service("celery-quick", partial(_work, "quick", QUICK_THREADS)),
        Service("celery-hooks", partial(_work, "hooks", settings.HOOK_THREADS)),
        Service("celery-beat", _beat),
    ]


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
