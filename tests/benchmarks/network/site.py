"""A site whose server is on this process's machine of a `Network`, and whose agents are on others.

Submitters are on the server's machine, so their uploads cross no cable.
"""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.benchmarks.network.wiring import Machine, Network
from tests.e2e.site import Process, Site, wait_for

_AT_ONCE = 4


@dataclass
class Host:
    id: int
    machine: Machine
    agent: Process
    work_dir: Path

    @property
    def name(self):
        return self.machine.name

    @property
    def cpu_seconds(self):
        """The agent's own, without its jobs'."""
        times = psutil.Process(self.agent.pid).cpu_times()
        return times.user + times.system

    @property
    def peak_memory(self):
        """The most that the agent has ever had resident, in MB, as the kernel counts it."""
        status = Path(f"/proc/{self.agent.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024 / 1e6


class NetworkSite(Site):
    def __init__(self, folder, network):
        super().__init__(folder)
        self.network = network
        self.url = f"http://{network.here.address}:0"
        self.hosts = []

    @classmethod
    @contextmanager
    def fresh(cls, folder, mbit):
        """On a network of its own. It must end sound, and with no traceback in a log."""
        with Network(mbit) as network, cls(folder, network) as site:
            yield site
            site.verify()
            for process in (site.server, *site.agents):
                assert "Traceback" not in process.output, process.output

    def __enter__(self):
        super().__enter__()
        self.token = self.add_user("submitter", "--scripts", "--quota", "1TB")
        self.submitter = self.client(self.token)
        return self

    def start_hosts(self, flags, slots=1):
        """Start an agent on each machine that ``flags`` maps to its flags, and return the hosts."""

        def start(machine):
            terms = {"name": machine.name, "prefix": machine.namespace.prefix}
            agent = self.start_agent(slots, *flags[machine], **terms)
            number = int(agent.expect(r"Host (\d+) of pool")[1])
            return Host(number, machine, agent, self.folder / machine.name)

        first, *others = flags
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            started = [start(first), *pool.map(start, others)]  # The first makes the token.
        self.hosts += started
        wait_for(lambda: all(self._online().get(host.id) for host in started), "the first syncs")
        return started

    def _online(self):
        return {host["id"]: host["online"] for host in self.submitter.hosts()}

    def close(self):
        """Agents are killed, since one that is frozen or cut off would be slow to stop."""
        for agent in self.agents:
            agent.kill()
        super().close()
