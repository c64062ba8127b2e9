"""How often a submitter or a host may call. Each web process counts alone, and with no query."""

import math
import threading
from collections.abc import Hashable
from time import monotonic

from django.conf import settings
from django.db.models import Model
from django.utils.translation import gettext as _

from scheduler.errors import Refusal
from scheduler.http import turns
from scheduler.submitters.models import Submitter

BURST_SECONDS = 10
"""A caller may run this far ahead of their rate."""
TRANSFER = 1 / 20
"""The ``weight`` of a request that moves one file, since ordinary work makes thousands."""


class TooManyRequests(Refusal):
    status = 429

    def __init__(self, seconds: float) -> None:
        text = _("Too many requests. Wait a moment, and send fewer at once.")
        super().__init__("too_many_requests", text)
        self.retry_after = math.ceil(seconds)


class Meter:
    """For each caller, the time by which their rate will have paid for what they have asked."""

    def __init__(self) -> None:
        self._paid_at: dict[Hashable, float] = {}
        self._tidied = -math.inf
        self._lock = threading.Lock()

    def charge(self, caller: Hashable, seconds: float, now: float) -> float:
        """Count a request and return 0, or else return how long the caller must wait."""
        with self._lock:
            if now - self._tidied > BURST_SECONDS:
                self._paid_at = {key: at for key, at in self._paid_at.items() if at > now}
                self._tidied = now
            paid_at = max(self._paid_at.get(caller, now), now)
            if (early := paid_at - now - BURST_SECONDS) > 0:
                return early
            self._paid_at[caller] = paid_at + seconds
            return 0


_meter = Meter()


def admit(caller: Model, weight: float = 1) -> None:
    """Count a request of a submitter, a host or an enrolment token, and wait for its turn.

    Call it as soon as the caller is known, outside any transaction. It raises `TooManyRequests`.
    """
    rate = settings.SUBMITTER_RATE if isinstance(caller, Submitter) else settings.HOST_RATE
    if not rate:
        return
    key = (caller._meta.model_name, caller.pk)
    if seconds := _meter.charge(key, weight / rate, monotonic()):
        raise TooManyRequests(seconds)
    if not turns.take(key):
        raise TooManyRequests(1)
