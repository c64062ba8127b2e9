"""Deactivating accounts, now or on their end dates."""

from datetime import datetime


def end_due(now: datetime) -> None:
    """Warn the accounts whose end dates are near, and deactivate those whose dates have come."""
