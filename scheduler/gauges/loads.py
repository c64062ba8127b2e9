"""The processor time that hosts have for jobs."""

from batchyard.gauges import Load
from scheduler.hosts.models import Host


def note(host: Host, load: Load | None) -> list[str]:
    """Take what a sync says, unless it makes no sense. Returns the fields to save."""
    is_sane = load and 0 <= load.free_cores < 1e6 and 0 < load.percent <= 100
    said = (load.free_cores, load.percent) if load and is_sane else (None, 100)
    if said == (host.free_cores, host.cpu_percent):
        return []
    host.free_cores, host.cpu_percent = said
    return ["free_cores", "cpu_percent"]


def free_cores(host: Host, taken: int = 0) -> float:
    """For a pipeline, beside other batches' jobs that have ``taken`` so many of the slots."""
    cores = host.cpus if host.free_cores is None else min(host.free_cores, host.cpus)
    # Where jobs are short of cores, they share them by their slots.
    return max(cores - taken, cores * (host.cpus - taken) / max(host.cpus, 1), 0)


def speed(host: Host) -> float:
    """Of each core. What its jobs have shown leaves out the time for which they were frozen."""
    return host.record.speed * host.cpu_percent / 100
