import pytest

from scheduler.dispatch import backlog


@pytest.fixture
def kept_backlog(no_kept_backlog, monkeypatch):
    """As in production, but it does not grow old during a test."""
    monkeypatch.setattr(backlog, "KEPT_SECONDS", 3600)
    monkeypatch.setattr(backlog, "_kept", None)
