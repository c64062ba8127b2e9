"""Real agents on a network of namespaces, bridges and links with a limited rate.

    def run(folder):
        yield from sealed(measure, folder)

    def measure(folder):
        with Network(mbit=100) as network, NetworkSite(folder, network) as site:
            rack = network.add_switch("rack", uplink_mbit=10)
            site.start_hosts({network.add_machine("far", switch=rack): ["--peer", "eth0"]})
            yield Figure(...)

It needs Linux, util-linux and iproute2, and either root or user namespaces.
"""
