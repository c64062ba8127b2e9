"""An ordinary batch on hosts of one switch: one host, all of them, and all without ``--peer``."""

from batchyard.units import format_size
from tests.benchmarks.broadcast_site import BIG, HOSTS, MBIT, SMALL, Delivery, fresh_site
from tests.benchmarks.measuring import Figure


def run(folder):
    with fresh_site(folder / "peers") as site:
        site.add_hosts(1)
        one = Delivery(site, site.new_file(BIG)).finish()
        yield Figure(f"{format_size(BIG)} to 1 host at {MBIT} Mbit/s", one.seconds, "s")

        site.add_hosts(HOSTS - 1)
        cpu = cpu_seconds(site)
        many = Delivery(site, site.new_file(BIG)).finish()
        cpu = cpu_seconds(site) - cpu
        yield Figure(f"to {HOSTS} hosts", many.seconds, "s")
        yield Figure("  against 1 host", many.seconds / one.seconds, "times", at_most=1.25)
        yield Figure("  of the link's rate", many.percent_of_line, "%", at_least=85)
        yield Figure("  the server sends", many.copies, "copies", at_most=1.2)
        yield Figure("  an agent's CPU time for each GB", cpu / (HOSTS * BIG / 1e9), "s")
        assert not many.report(HOSTS)["setbacks"]

        relayed = Delivery(site, file := site.new_file(SMALL)).finish()
        yield Figure(f"{format_size(SMALL)} to {HOSTS} hosts", relayed.seconds, "s")

        site.add_hosts(1)
        late = Delivery(site, file).finish()
        yield Figure("  to one more, which comes late", late.seconds, "s")
        yield Figure("  for which the server sends", late.copies, "copies", at_most=0.1)

    with fresh_site(folder / "plain") as site:
        site.add_hosts(HOSTS, peers=False)
        plain = Delivery(site, site.new_file(SMALL)).finish()
    yield Figure(f"{format_size(SMALL)} to {HOSTS} hosts by plain downloads", plain.seconds, "s")
    yield Figure("  the server sends", plain.copies, "copies")
    yield Figure("  the relay is faster by", plain.seconds / relayed.seconds, "times", at_least=10)


def cpu_seconds(site):
    return sum(host.cpu_seconds for host in site.hosts)
