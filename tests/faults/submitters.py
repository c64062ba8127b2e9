"""People who submit batch after batch through the SDK, and know what each must give."""

import random
import threading
import zipfile
from collections import Counter
from dataclasses import dataclass
from itertools import count

import batchyard
from batchyard.sdk.patience import patiently

JOBS = 12
LINE_BYTES = (100, 3000, 30_000, 350_000)
"""Some files ride inside requests, and some alone. The whole text needs a resumable upload."""


@dataclass
class Order:
    name: str
    lines: list[bytes]

    @property
    def text(self):
        return b"\n".join(self.lines)

    @property
    def outputs(self):
        return {str(n): b"salt-%d\n" % n + line for n, line in enumerate(self.lines)}

    @property
    def logs(self):
        return {name: f"stamping salt-{name}\n" for name in self.outputs}

    @property
    def bytes(self):
        """What it must be charged for: the text, its pieces, outputs, logs and lists of names."""
        names = [f"{name}\n" for name in self.outputs]
        kept = [self.text, *self.lines, *self.outputs.values(), *self.logs.values(), *names]
        return sum(map(len, kept))


class Submitter(threading.Thread):
    def __init__(self, name, token, proxy, folder, seed, enough):
        super().__init__(name=name, daemon=True)
        self.client = batchyard.Client(proxy.url, token)
        self.orders = {}
        """By the id of the batch that the site acknowledged."""
        self.complaints = []
        self._port = proxy.server_port
        self._folder = folder / name
        self._dice = random.Random(f"{seed} {name}")
        self._enough = enough

    def run(self):
        self._folder.mkdir()
        for number in count(1):
            sizes = LINE_BYTES * (JOBS // len(LINE_BYTES))
            lines = [self._dice.randbytes(size // 2).hex().encode() for size in sizes]
            order = Order(f"{self.name}-{number}", lines)
            try:
                self._see_through(order)
            except Exception as error:
                self.complaints.append(f"{order.name}: the SDK gave up with {error!r}.")
            if self._enough.is_set():
                return

    def _see_through(self, order):
        (path := self._folder / "text").write_bytes(order.text)
        keys = {"app": "stamps", "name": order.name, "params": {"text": path, "port": self._port}}
        # Until it has had an answer, the SDK says at once that the server is down.
        batch = patiently(lambda: self.client.submit(**keys))
        self.orders[batch.id] = order
        for number, result in enumerate(batch.as_completed()):
            if not (result.ok and result.read("stamped") == order.outputs[result.name]):
                self.complaints.append(f"{order.name}: job {result.name} came back wrong.")
            if number == 0:
                patiently(lambda: batch.package_now(timeout=0))
        while not patiently(batch.package_now):
            pass
        self._unpack(batch, order)

    def _unpack(self, batch, order):
        packed = []
        for package in patiently(batch.packages):
            path = batch.download_package(package, self._folder)
            with zipfile.ZipFile(path) as archive:
                names = archive.read("names").decode().split()
                packed += [(name, archive.read(f"{name}/stamped")) for name in names]
            path.unlink()
        if Counter(packed) != Counter(order.outputs.items()):
            self.complaints.append(f"{order.name}: its packages do not hold each output once.")
