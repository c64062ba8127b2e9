"""A pool that runs on the test's own clock, through the real dispatch and regulator."""

from datetime import timedelta

import pytest
from django.utils import timezone

from batchyard import wire
from scheduler.dispatch import syncing
from scheduler.regulation import passes
from tests.factories import FakeHost


class Lab:
    def __init__(self, traveller):
        self._traveller = traveller
        self.hosts = []

    def add_host(self, cpus=1, **machine):
        self.hosts.append(FakeHost(f"lab-{len(self.hosts) + 1}", cpus=cpus, **machine))
        return self.hosts[-1]

    def wait(self, seconds, *, silent=()):
        """Let time pass, with a heartbeat at its end, and a pass of the regulator."""
        self._traveller.shift(timedelta(seconds=seconds))
        for host in self.hosts:
            if host not in silent:
                host.sync()
        self.regulate()

    def regulate(self):
        passes.run(timezone.now())

    def ask(self, host):
        """Fill the host's free cores, as an agent with nothing queued does."""
        free = host.machine.cpus - sum(work.cpus for work in host.held.values())
        return host.sync(free_cpus=free, free_memory_bytes=10**9).work

    def run(self, host, count, seconds=lambda work: 60):
        """Run jobs one after the other, and return them."""
        done = []
        for _ in range(count):
            [work] = host.sync(free_cpus=1).work
            self._traveller.shift(timedelta(seconds=seconds(work)))
            host.finish(work, elapsed_seconds=seconds(work))
            self.wait(0)
            done.append(work)
        return done

    def report_progress(self, host, work, fraction):
        held = [wire.Held(work.attempt, progress=fraction)]
        return syncing.sync(host.row, wire.SyncRequest(1, "progress", held=held), timezone.now())


@pytest.fixture
def lab(site, time_machine):
    time_machine.move_to(timezone.now(), tick=False)
    return Lab(time_machine)
