"""Three hosts of a relay fail at once, when about a third of the file has arrived."""

import signal

from tests.benchmarks.broadcast_site import HOSTS, SMALL, Delivery, fresh_site
from tests.benchmarks.measuring import Figure
from tests.e2e.site import wait_for


def kill(host):
    host.agent.kill()


def freeze(host):
    host.agent.send_signal(signal.SIGSTOP)


def cut_off(host):
    host.machine.cable.cut()


# By position in the relay, from 0.
MIDDLE = HOSTS // 2
CASES = {
    "two neighbours killed, one host frozen": {1: kill, 2: kill, MIDDLE + 1: freeze},
    "the first killed, two neighbours cut off and frozen": {
        0: kill,
        MIDDLE: cut_off,
        MIDDLE + 1: freeze,
    },
}


def run(folder):
    for number, (case, faults) in enumerate(CASES.items()):
        with fresh_site(folder / str(number)) as site:
            site.add_hosts(HOSTS)
            yield from survive(site, case, faults)


def survive(site, case, faults):
    delivery = Delivery(site, site.new_file(SMALL))
    lost = [site.hosts[position] for position in faults]
    wait_for(lambda: lost[-1].machine.cable.inner.sent > SMALL / 3, "a third of the file")
    for host, fail in zip(lost, faults.values(), strict=True):
        fail(host)
    assert all(host.machine.cable.inner.sent < SMALL for host in lost), "They failed too late."

    survivors = len(delivery.finish(lost).hosts) - len(lost)
    report = delivery.report(survivors)
    named, failed = {each["host"] for each in report["setbacks"]}, {host.name for host in lost}
    yield Figure(case, delivery.seconds, "s")
    yield Figure("  jobs have found the right bytes on", len(delivery.sound), "hosts")
    yield Figure("  of the failed, the report names", len(named & failed), "hosts", at_least=3)
    yield Figure("  of the others, it names", len(named - failed), "hosts", at_most=0)
    yield Figure("  the server sends", delivery.copies, "copies", at_most=1.2)
