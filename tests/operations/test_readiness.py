import threading

import pytest
from django.db import OperationalError
from django.utils import timezone

from scheduler.site import pulses, readiness, schema


@pytest.fixture
def ask(client, monkeypatch):
    """A site whose parts are all up. The probes' threads could not see a test's own rows."""
    alive = [
        pulses.Part(n, pulses.Health.ALIVE, timezone.now()) for n in ("beat", "quick", "hooks")
    ]
    monkeypatch.setattr(pulses, "check", lambda now: alive)
    monkeypatch.setattr(schema, "is_migrated", lambda: True)
    monkeypatch.setattr(readiness, "FRESH_SECONDS", 0)

    def ask():
        answer = client.get("/readyz")
        assert answer.status_code == (200 if answer.json()["ready"] else 503)
        return {part: answer.json()["parts"][part] for part in answer.json()["down"]}

    return ask


def test_site_with_every_part_up_is_ready(ask):
    assert ask() == {}


def test_worker_and_beat_are_named(ask, monkeypatch):
    states = {
        "beat": pulses.Health.DEAD,
        "quick": pulses.Health.ALIVE,
        "hooks": pulses.Health.STUCK,
    }
    parts = [pulses.Part(name, health, None) for name, health in states.items()]
    monkeypatch.setattr(pulses, "check", lambda now: parts)

    assert ask() == {"worker": "hooks stuck", "beat": "stopped"}


def test_missing_migration_and_full_disk_are_named(ask, monkeypatch, settings):
    monkeypatch.setattr(schema, "is_migrated", lambda: False)
    settings.MIN_FREE_DISK_BYTES = 10**18

    assert ask() == {"migrations": "pending", "storage": "full"}


def test_database_is_named_and_its_error_is_only_logged(ask, monkeypatch, caplog):
    def fail():
        raise OperationalError("no route to db.internal")

    monkeypatch.setattr(schema, "is_migrated", fail)

    assert ask() == {"database": "down"}
    assert "db.internal" in caplog.text


def test_part_that_hangs_is_named_and_asked_only_once(ask, monkeypatch):
    asked, released = [], threading.Event()

    def hang():
        asked.append(threading.current_thread())
        return released.wait()

    monkeypatch.setattr(schema, "is_migrated", hang)
    monkeypatch.setattr(readiness, "PATIENCE_SECONDS", 0.2)
    try:
        assert ask()["database"] == ask()["database"] == "not answering"
    finally:
        released.set()
    [thread] = asked
    thread.join()
