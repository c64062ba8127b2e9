from datetime import datetime

from scheduler.hosts.models import Host
from scheduler.reasons import Reason, because


def reason(host: Host, now: datetime) -> Reason | None:
    """Why the host gets no work, while it rests."""
    if host.resting_until and host.resting_until > now:
        return because("host_resting", until_at=host.resting_until.isoformat())
    return None
