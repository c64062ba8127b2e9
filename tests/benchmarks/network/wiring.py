"""Machines, switches and the cables between them, all in one subnet with no way out."""

import json
import os
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass
from ipaddress import ip_network

from tests.stock_client import namespace

_SUBNET = ip_network("10.77.0.0/24")
# The bucket must hold the 64 KiB that TCP hands over at once, or the kernel spends the CPU on
# cutting it up. It lets 10 ms of a 100 Mbit/s link pass at once.
_BUCKET = "burst 128kb latency 20ms"


class Namespace:
    """The network namespace of a process."""

    def __init__(self, pid):
        self.pid = pid
        self.prefix = ["nsenter", f"--net=/proc/{pid}/ns/net"]
        """Put before a command, to run it there. The command keeps the process's id."""

    def run(self, line):
        command = [*self.prefix, *line.split()]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@dataclass
class Port:
    """One end of a cable."""

    namespace: Namespace
    device: str

    def set(self, settings):
        self.namespace.run(f"ip link set {self.device} {settings}")

    def limit(self, mbit):
        """Limit what leaves by this end."""
        self.namespace.run(f"tc qdisc replace dev {self.device} root tbf rate {mbit}mbit {_BUCKET}")

    @property
    def sent(self):
        """The bytes that have left by an end with a limit, every packet's headers included."""
        [queue] = json.loads(self.namespace.run(f"tc -json -stats qdisc show dev {self.device}"))
        assert queue["kind"] == "tbf", "Only a cable with a limit counts its bytes."
        return queue["bytes"]


@dataclass
class Cable:
    """Full duplex. Its ``inner`` end is the one nearer to the core switch."""

    outer: Port
    inner: Port
    switch: str

    def limit(self, mbit):
        self.outer.limit(mbit)
        self.inner.limit(mbit)

    def cut(self):
        """Packets vanish, and neither end is told."""
        self.inner.set("nomaster")

    def plug_in(self):
        self.inner.set(f"master {self.switch} up")


@dataclass
class Switch:
    name: str
    uplink: Cable | None = None


@dataclass(eq=False)
class Machine:
    name: str
    address: str
    namespace: Namespace
    cable: Cable


class Network:
    """A ``core`` switch, to which the machine of this process is cabled as ``here``.

    Cables carry ``mbit`` Mbit/s each way unless they are given another rate. None is no limit.
    """

    def __init__(self, mbit):
        assert namespace.is_entered(), "A network is only made within `sealed`."
        self.mbit = mbit
        self.machines = []
        self._addresses = map(str, _SUBNET.hosts())
        self._stack = ExitStack()

    def __enter__(self):
        self._switches = self._new_namespace()
        self.core = self._new_switch("core")
        self.here = self._connect("here", Namespace(os.getpid()), self.core, self.mbit)
        # The kernel would remove it with the other end, but too late for the next network.
        self._stack.callback(self.here.namespace.run, "ip link delete eth0")
        return self

    def __exit__(self, *exception):
        self._stack.close()

    def add_switch(self, name, uplink_mbit=None):
        switch = self._new_switch(name)
        end = Port(self._switches, f"up-{name}")
        switch.uplink = self._lay(name, end, self.core, uplink_mbit or self.mbit)
        end.set(f"master {name}")
        return switch

    def add_machine(self, name, switch=None, mbit=None):
        """Addresses rise in the order of the calls. A name has at most 12 characters."""
        own = self._new_namespace()
        own.run("ip link set lo up")
        machine = self._connect(name, own, switch or self.core, mbit or self.mbit)
        self.machines.append(machine)
        return machine

    def _new_namespace(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        holder = self._stack.enter_context(subprocess.Popen(["unshare", "--net", "cat"], **pipes))
        holder.stdin.write(b"\n")
        assert holder.stdout.read(1), "unshare failed."  # The echo says that it has moved.
        return Namespace(holder.pid)

    def _new_switch(self, name):
        self._switches.run(f"ip link add name {name} up type bridge")
        return Switch(name)

    def _connect(self, name, own, switch, mbit):
        address = next(self._addresses)
        cable = self._lay(name, Port(own, "eth0"), switch, mbit)
        own.run(f"ip address add {address}/{_SUBNET.prefixlen} dev eth0")
        return Machine(name, address, own, cable)

    def _lay(self, name, outer, switch, mbit):
        cable = Cable(outer, inner := Port(self._switches, f"to-{name}"), switch.name)
        peer = f"peer name {outer.device} netns {outer.namespace.pid}"
        self._switches.run(f"ip link add name {inner.device} type veth {peer}")
        cable.plug_in()
        outer.set("up")
        if mbit:
            cable.limit(mbit)
        return cable
