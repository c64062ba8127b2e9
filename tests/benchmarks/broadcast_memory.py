"""The agents' memory, for a file and for one 20 times its size.

Of the three hosts, one reads from the server, one passes bytes on, and one only receives.
"""

from batchyard.units import format_size
from tests.benchmarks.broadcast_site import BIG, MBIT, Delivery, fresh_site
from tests.benchmarks.measuring import Figure

HOSTS = 3
SIZES = (BIG // 5, BIG * 4)


def run(folder):
    peaks = []
    with fresh_site(folder, mbit=10 * MBIT) as site:
        site.add_hosts(HOSTS)
        for size in SIZES:
            delivery = Delivery(site, site.new_file(size)).finish()
            assert delivery.report(HOSTS)["from_peers"] == (HOSTS - 1) * size
            peaks.append([host.peak_memory for host in site.hosts])
            yield Figure(f"an agent's peak memory for {format_size(size)}", max(peaks[-1]), "MB")
    growth = max(after - before for before, after in zip(*peaks, strict=True))
    yield Figure("  the most that one grew", growth, "MB", at_most=10)
    yield Figure(f"  of the link's rate, at {10 * MBIT:,} Mbit/s", delivery.percent_of_line, "%")
