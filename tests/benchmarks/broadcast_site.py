"""What the runs of `broadcast` share: a site with hosts, and a batch that gives each the file."""

import fcntl
import os
from datetime import datetime
from pathlib import Path

from batchyard.units import parse_size
from tests.benchmarks.network.site import NetworkSite
from tests.e2e.site import PATIENCE, wait_for

HOSTS = int(os.environ.get("BENCH_HOSTS", 16))
MBIT = int(os.environ.get("BENCH_MBIT", 100))
BIG = parse_size(os.environ.get("BENCH_FILE", "240MB"))
SMALL = BIG // 3
"""For the runs that send many copies down one cable, and would take too long with `BIG`."""
_BLOCK = 10**6

# A job notes when it starts, and keeps its host's one slot until the gate opens. So each host gets
# one job, and the comparisons take no CPU from a transfer.
_JOB = 'echo $(date +%s.%N) "$PWD" >> "$0/started" && flock -s "$0/gate" cmp data "$0/data"'
_JOB += ' && echo $(date +%s.%N) "$PWD" >> "$0/compared"'


def random_blocks(size):
    return (os.urandom(min(_BLOCK, size - start)) for start in range(0, size, _BLOCK))


class BroadcastSite(NetworkSite):
    def add_machine(self, switch=None):
        return self.network.add_machine(f"host-{len(self.network.machines) + 1:02}", switch)

    def add_hosts(self, count, peers=True):
        machines = [self.add_machine() for _ in range(count)]
        self.start_hosts({machine: ["--peer", machine.address] * peers for machine in machines})

    def new_file(self, size):
        """Random bytes that no host has, in a folder of their own."""
        (folder := self.folder / f"file-{len(list(self.folder.glob('file-*')))}").mkdir()
        with (path := folder / "data").open("wb") as file:
            file.writelines(random_blocks(size))
        return path

    def line_seconds(self, size):
        """How long one cable takes to carry that many bytes, were there no headers."""
        return 8 * size / (self.network.mbit * 1e6)

    @property
    def server_sent(self):
        return self.network.here.cable.outer.sent


def fresh_site(folder, mbit=MBIT):
    return BroadcastSite.fresh(folder, mbit)


class Delivery:
    """An ordinary batch with ``file`` as its input, and a job for each host of the site."""

    def __init__(self, site, file):
        self.hosts = list(site.hosts)
        self.size = file.stat().st_size
        self._site, self._folder = site, file.parent
        self._gate = (self._folder / "gate").open("w")
        fcntl.flock(self._gate, fcntl.LOCK_EX)
        for name in ("started", "compared"):
            (self._folder / name).write_text("")
        self._sent_before = site.server_sent
        self.batch = site.submitter.submit(
            command=["sh", "-c", _JOB, str(self._folder)],
            files=[file],
            array=f"1-{len(self.hosts)}",
            runtime="1h",
        )

    def finish(self, lost=()):
        """Wait until a job has found the right bytes on each host that is not ``lost``.

        Then ``seconds`` is the time from the batch's creation to the start of the last such job,
        and ``copies`` is all that the server sent meanwhile, in sizes of the file.
        """
        names = {host.name for host in self.hosts if host not in lost}
        patience = PATIENCE + 1.5 * len(names) * self._site.line_seconds(self.size)
        wait_for(lambda: self._marks("started").keys() >= names, "the jobs to start", patience)
        created = datetime.fromisoformat(self.batch.created_at).timestamp()
        self.seconds = max(self._marks("started").values()) - created
        self.copies = (self._site.server_sent - self._sent_before) / self.size
        self._gate.close()
        wait_for(lambda: self.sound >= names, "the right bytes")
        assert lost or self.batch.wait(PATIENCE).ok
        return self

    def _marks(self, name):
        """When each host first wrote to this file."""
        marks = {}
        for line in (self._folder / name).read_text().splitlines():
            when, _, folder = line.partition(" ")
            marks.setdefault(Path(folder).relative_to(self._site.folder).parts[0], float(when))
        return marks

    @property
    def sound(self):
        """The names of the hosts on which a job has compared its input with the original."""
        return set(self._marks("compared"))

    @property
    def percent_of_line(self):
        return 100 * self._site.line_seconds(self.size) / self.seconds

    def report(self, arrived):
        """The relay's report, once it has told the server of that many copies."""

        def complete():
            [file] = self.batch.relays()
            return sum(copy["seconds"] is not None for copy in file["copies"]) >= arrived and file

        report = wait_for(complete, "the relay's report")
        assert report["arrived"] == arrived, report
        return report
