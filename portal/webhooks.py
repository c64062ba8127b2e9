from collections.abc import Callable
from datetime import datetime


def send_due(now: datetime, renew: Callable[[], None] = lambda: None) -> None:
    """Deliver the webhooks that are due."""
