"""``batchyard broadcast`` of a file and of a stream, each followed by a batch that reads it."""

import json
import subprocess
import time

from batchyard.units import format_size
from tests.benchmarks.broadcast_site import HOSTS, SMALL, Delivery, fresh_site
from tests.benchmarks.measuring import Figure, Stopwatch
from tests.e2e.site import CLIENT

STREAM_PACE = 0.5
"""Of the link's rate. The hosts could keep up, so what they lag by is Batchyard's doing."""
_BLOCK = 256 * 1024


def run(folder):
    with fresh_site(folder) as site:
        site.add_hosts(HOSTS)
        for send in (as_file, as_stream):
            file, before = site.new_file(SMALL), site.server_sent
            yield from send(site, file)
            copies = (site.server_sent - before) / SMALL
            yield Figure("  the server sends", copies, "copies", at_most=1.2)
            batch = Delivery(site, file).finish()
            assert batch.copies < 0.1, "The batch fetched the file again."
            yield Figure("  a batch then starts on all of them in", batch.seconds, "s")


def as_file(site, file):
    with Stopwatch() as watch:
        done = site.cli("broadcast", file, "--pool", "home", "--json", token=site.token)
    assert json.loads(done.stdout)["hosts"]["ready"] == HOSTS
    yield Figure(f"`broadcast` of {format_size(SMALL)} to {HOSTS} hosts", watch.seconds, "s")


def as_stream(site, file):
    last = site.hosts[-1].machine.cable.inner
    before = last.sent
    with subprocess.Popen(
        [*CLIENT, "broadcast", "-", "--pool", "home", "--json"],
        env=site.env | {"BATCHYARD_URL": site.url, "BATCHYARD_TOKEN": site.token},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as sender:
        with Stopwatch() as writing, file.open("rb") as source:
            while block := source.read(_BLOCK):
                sender.stdin.write(block)
                time.sleep(max(site.line_seconds(source.tell()) / STREAM_PACE - writing.lap(), 0))
        flowed = (last.sent - before) / SMALL
        with Stopwatch() as rest:
            printed, _ = sender.communicate()
    assert json.loads(printed)["hosts"]["ready"] == HOSTS
    yield Figure("`broadcast -` of as much, which is written over", writing.seconds, "s")
    yield Figure("  by its end the last host has got (and headers)", 100 * flowed, "%", at_least=50)
    yield Figure("  all have checked their copies after another", rest.seconds, "s")
