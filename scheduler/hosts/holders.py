"""The hosts that hold what a batch wants."""

import re
from collections.abc import Sequence
from datetime import datetime

from batchyard import wire
from scheduler.hosts.models import Host
from scheduler.policy.locality import lacking
from scheduler.policy.matching import Needs, misfit


def note(host: Host, holdings: Sequence[str] | None) -> list[str]:
    """Take a host's word, which steers work to it and opens no file. Returns the fields to save."""
    if holdings is None:
        return []
    host.holdings = [h for h in holdings[: wire.MAX_HOLDINGS] if re.fullmatch("[0-9a-f]{64}", h)]
    return ["holdings"]


def cpus_ready_for(needs: Needs, now: datetime) -> int:
    """Of the online hosts that could start such a job with nothing to fetch."""
    likely = Host.objects.online(now).filter(holdings__icontains=needs.wants[0].digest)
    return sum(
        host.cpus
        for (host,) in likely.profiles(without=["stored_record"])
        if not lacking(needs.wants, host.holdings) and not misfit(needs, host.offer)
    )
