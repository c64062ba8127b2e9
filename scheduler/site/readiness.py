"""Which of the parts that a site needs are down, told quickly even if one of them hangs."""

import logging
import os
import threading
import time
from collections.abc import Callable

from celery import current_app
from django.core.files.storage import default_storage
from django.db import connection
from django.utils import timezone

from scheduler.errors import DiskFull
from scheduler.files import disk
from scheduler.site import pulses, schema

logger = logging.getLogger(__name__)

OK, DOWN, SILENT, UNKNOWN = "ok", "down", "not answering", "unknown"
PATIENCE_SECONDS = 2.0
FRESH_SECONDS = 1.0
_PULSES = {pulses.Health.ALIVE: OK, pulses.Health.STUCK: "stuck", pulses.Health.DEAD: "stopped"}

States = dict[str, str]


def _database() -> States:
    if not schema.is_migrated():
        return {"database": OK, "migrations": "pending"}
    beat, *workers = pulses.check(timezone.now())
    faults = [f"{w.name} {_PULSES[w.health]}" for w in workers if w.health != pulses.Health.ALIVE]
    worker = ", ".join(faults) or OK
    return {"database": OK, "migrations": OK, "worker": worker, "beat": _PULSES[beat.health]}


def _broker() -> States:
    with current_app.connection_for_write() as broker:
        broker.ensure_connection(max_retries=0)
    folder = current_app.conf.broker_transport_options.get("folder")
    return {"broker": DOWN if folder and not os.access(folder, os.W_OK) else OK}


def _storage() -> States:
    default_storage.listdir("")
    try:
        disk.require_room(0)
    except DiskFull:
        return {"storage": "full"}
    return {"storage": OK}


class _Probe:
    """Looks in a thread, and only once at a time, so that a part which hangs holds just one."""

    def __init__(self, part: str, look: Callable[[], States]) -> None:
        self._part, self._look = part, look
        self._starting = threading.Lock()
        self._thread: threading.Thread | None = None
        self._began = float("-inf")
        self._states: States = {}

    def start(self) -> None:
        with self._starting:
            busy = self._thread and self._thread.is_alive()
            if not busy and time.monotonic() - self._began >= FRESH_SECONDS:
                self._began = time.monotonic()
                self._thread = threading.Thread(target=self._run, daemon=True)
                self._thread.start()

    def _run(self) -> None:
        try:
            self._states = self._look()
        except Exception as error:  # Its text may name machines, so only the log gets it.
            logger.warning("The %s is down: %s", self._part, error)
            self._states = {self._part: DOWN}
        finally:
            connection.close()

    def states(self) -> States:
        with self._starting:
            thread, deadline = self._thread, self._began + PATIENCE_SECONDS
        assert thread
        thread.join(max(deadline - time.monotonic(), 0))
        return {self._part: SILENT} if thread.is_alive() else self._states


_PROBES = [_Probe("database", _database), _Probe("broker", _broker), _Probe("storage", _storage)]


def check() -> States:
    """Without the database, nothing is known of the parts that are read from it."""
    states = dict.fromkeys(
        ["database", "migrations", "broker", "storage", "worker", "beat"], UNKNOWN
    )
    for probe in _PROBES:
        probe.start()
    for probe in _PROBES:
        states |= probe.states()
    return states


def down(states: States) -> list[str]:
    return [part for part, state in states.items() if state not in (OK, UNKNOWN)]
