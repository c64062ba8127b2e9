"""A site whose server is on this process's machine of a `Network`, and whose agents are on others.

Submitters are on the server's machine, so their uploads cross no cable.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from tests.benchmarks.network.wiring import Machine
from tests.e2e.site import Process, Site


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

    def start_host(self, machine, *flags, slots=1):
        agent = self.start_agent(slots, *flags, name=machine.name, prefix=machine.namespace.prefix)
        number = int(agent.expect(r"Host (\d+) of pool")[1])
        self.hosts.append(host := Host(number, machine, agent, self.folder / machine.name))
        return host

    def close(self):
        """Agents are killed, since one that is frozen or cut off would be slow to stop."""
        for agent in self.agents:
            agent.kill()
        super().close()
