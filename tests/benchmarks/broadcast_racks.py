"""Two racks, joined by a single link that is no wider than one host's.

The hosts' addresses are shuffled over the racks. Without the attribute ``rack`` the server can
only order them by address, which gives the shuffled order.
"""

import random

from tests.benchmarks.broadcast_site import HOSTS, SMALL, Delivery, fresh_site
from tests.benchmarks.measuring import Figure

SEED = 1


def run(folder):
    racks = [("near", "far")[number % 2] for number in range(HOSTS)]
    random.Random(SEED).shuffle(racks)

    ordered, crossed = across(folder / "ordered", racks, declared=True)
    yield Figure("two racks, in the topology's order", ordered.seconds, "s")
    yield Figure("  the link between them carries", crossed, "copies", at_most=1.2)
    shuffled, crossed = across(folder / "shuffled", racks, declared=False)
    yield Figure("two racks, in shuffled order", shuffled.seconds, "s")
    yield Figure("  the link between them carries", crossed, "copies")
    yield Figure("  topology order is faster by", shuffled.seconds / ordered.seconds, "times")


def across(folder, racks, declared):
    """And the copies that the link between the racks has carried, in its busier direction."""
    with fresh_site(folder) as site:
        switches = {"near": site.network.core, "far": site.network.add_switch("far")}
        flags = {
            rack: ["--peer", "eth0", *["--attribute", f"rack={rack}"] * declared]
            for rack in switches
        }
        site.start_hosts({site.add_machine(switches[rack]): flags[rack] for rack in racks})
        delivery = Delivery(site, site.new_file(SMALL)).finish()
        assert not delivery.report(HOSTS)["setbacks"]
        link = switches["far"].uplink
        return delivery, max(link.inner.sent, link.outer.sent) / SMALL
