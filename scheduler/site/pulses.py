"""Whether Celery's beat and the worker of each queue are alive.

Each process leaves a pulse in the database by itself, so a dead beat does not look like dead
workers. Beat also calls each queue, which shows whether tasks get through.
"""

import logging
import threading
import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum, auto
from typing import Any

from celery import signals
from django.db import Error, connection
from django.utils import timezone

from scheduler.site.models import Milestone

logger = logging.getLogger(__name__)

BEAT = "beat"
QUEUES = ("quick", "hooks")
EVERY_SECONDS = 10
PATIENCE = timedelta(seconds=3 * EVERY_SECONDS)


class Health(StrEnum):
    ALIVE = auto()
    STUCK = auto()
    DEAD = auto()


@dataclass(frozen=True)
class Part:
    """Beat, or the worker of a queue."""

    name: str
    health: Health
    heard_at: datetime | None


def check(now: datetime) -> list[Part]:
    marks = dict(Milestone.objects.values_list("name", "at"))
    fresh = {name for name, at in marks.items() if now - at <= PATIENCE}

    def part(name: str) -> Part:
        pulse, answered = f"pulse:{name}", f"answer:{name}"
        if pulse not in fresh:
            return Part(name, Health.DEAD, marks.get(pulse))
        if name != BEAT and f"pulse:{BEAT}" in fresh and answered not in fresh:
            return Part(name, Health.STUCK, marks.get(answered))
        return Part(name, Health.ALIVE, marks[pulse])

    return [part(name) for name in (BEAT, *QUEUES)]


def forget() -> None:
    Milestone.objects.filter(name__startswith="pulse:").delete()


def pulse(name: str, now: datetime) -> None:
    Milestone.mark(f"pulse:{name}", now)


def answer(queue: str, now: datetime) -> None:
    Milestone.mark(f"answer:{queue}", now)


@signals.beat_init.connect
def _beat_starts(**kwargs: Any) -> None:
    threading.Thread(target=_keep_pulsing, args=([BEAT], QUEUES), daemon=True).start()


@signals.worker_init.connect
def _worker_starts(sender: Any, **kwargs: Any) -> None:
    queues = [queue for queue in QUEUES if queue in sender.app.amqp.queues.consume_from]
    threading.Thread(target=_keep_pulsing, args=(queues, queues), daemon=True).start()


def _keep_pulsing(names: list[str], not_yet_called: list[str]) -> None:
    while True:
        try:
            for queue in not_yet_called:
                answer(queue, timezone.now())
            not_yet_called = []
            for name in names:
                pulse(name, timezone.now())
        except Error as error:
            logger.warning("No pulse could be recorded: %s", error)
        connection.close()
        time.sleep(EVERY_SECONDS)
