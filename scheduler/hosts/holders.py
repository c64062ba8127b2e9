"""The hosts that hold what a batch wants."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from batchyard import wire
from batchyard.names import is_sha256
from batchyard.relays import RELAY_BYTES
from scheduler.files.refs import FileRef
from scheduler.hosts.models import Host
from scheduler.policy.locality import Want, lacking
from scheduler.policy.matching import Needs, misfit

MAX_BIG_INPUTS = 10


def big_inputs(shared: Iterable[FileRef]) -> list[Want]:
    """The biggest of the files that every job of a batch reads."""
    wants = {Want(wire.INPUT, f.sha256, f.size) for f in shared if f.size >= RELAY_BYTES}
    return sorted(wants, key=lambda want: (-want.bytes, want.digest))[:MAX_BIG_INPUTS]


def note(host: Host, holdings: Sequence[str] | None) -> list[str]:
    """Take a host's word, which steers work to it and opens no file. Returns the fields to save."""
    if holdings is None:
        return []
    host.holdings = list(filter(is_sha256, holdings[: wire.MAX_HOLDINGS]))
    return ["holdings"]


def cpus_ready_for(needs: Needs, wants: Sequence[Want], now: datetime) -> int:
    """Of the online hosts that could start such a job with nothing to fetch."""
    likely = Host.objects.online(now).filter(holdings__icontains=wants[0].digest)
    return sum(
        host.cpus
        for (host,) in likely.profiles(without=["stored_record"])
        if not lacking(wants, host.holdings) and not misfit(needs, host.offer)
    )
