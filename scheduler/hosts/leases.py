"""How long a host may be silent.

A host is in touch until one lease after the time by which it was told to call again. An agent
that is out of touch loses its attempts. A volunteer's computer is switched off for the night, so a
BOINC client keeps its own for days: meanwhile their deadlines bring copies on other hosts.
"""

from datetime import datetime, timedelta
from typing import Any

from django.conf import settings

from scheduler.hosts.models import Host


def renewed(host: Host, now: datetime, call_in: float = 0) -> dict[str, Any]:
    """The columns of a host that calls now, and is told to be back within ``call_in`` seconds."""
    allowed = (host.expected_at - host.last_seen).total_seconds() + settings.HOST_LEASE_SECONDS
    host.record = host.record.after_contact((now - host.last_seen).total_seconds(), allowed)
    due_at = now + timedelta(seconds=call_in) if call_in else None
    return {"last_seen": now, "due_at": due_at, "stored_record": host.stored_record}
