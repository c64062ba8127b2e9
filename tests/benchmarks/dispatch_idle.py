"""What 10,000 idle agents cost, and how soon pages answer and jobs start among them.

The run begins in the steady state: every host is enrolled and online, and is at a random point of
its pause. So in a minute, only those call that would have in any other minute.
"""

import asyncio
import os
import random
import resource
import sys
import threading
import time
from contextlib import suppress
from queue import SimpleQueue

from batchyard import wire
from tests.benchmarks import pages
from tests.benchmarks.dispatch_costs import ServerCpu, row_bytes
from tests.benchmarks.dispatch_hosts import Connection, report, request
from tests.benchmarks.measuring import Figure, Stopwatch
from tests.e2e.site import Site

HOSTS = int(os.environ.get("BENCH_HOSTS", 10_000))
WARM_UP_SECONDS, WAITING_SECONDS = 8, 10
PAGES = ["/", "/hosts/", "/batches/", "/batches/1/", "/admin/"]
ENROL = """
from datetime import timedelta
from django.db import transaction
from django.utils import timezone
from scheduler.dispatch import news, pacing
from scheduler.models import Host
from tests.benchmarks.dispatch_hosts import MACHINE as m

machine = {"platform": m.platform, "cpus": 8, "memory_bytes": 16 * 10**9, "allow_scripts": True}
due_at = timezone.now() + timedelta(seconds=pacing.LONGEST_SECONDS)
with transaction.atomic():
    for number in range(%d):
        print(Host.issue(name=f"idle-{number}", pool="home", due_at=due_at, **machine)[1])
pacing.count_hosts(timezone.now())
print(*(news.current().idle_hosts / rate for rate in (pacing.IDLE_HEARTBEATS, pacing.POLLS)))
"""


class Crowd:
    """Agents that do as they are told, each on two connections, from one thread."""

    def __init__(self, url, secrets, pauses):
        self.requests = self.waiting = 0
        self.starts = SimpleQueue()
        self._url, self._secrets, self._pauses = url, secrets, pauses
        self._chance, self._failure = random.Random(1), None
        self._thread = threading.Thread(target=asyncio.run, args=[self._live()])
        self._over = False

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._over = True
        self._thread.join()
        if self._failure:
            raise self._failure

    async def _live(self):
        agents = asyncio.gather(*map(self._agent, self._secrets))
        while not self._over and not agents.done():
            await asyncio.sleep(0.2)
        agents.cancel()
        try:
            await agents
        except asyncio.CancelledError:
            pass
        except Exception as failure:
            self._failure = failure

    async def _agent(self, secret):
        news, woken, synced = 0, asyncio.Event(), asyncio.Event()

        async def keep_in_sync(connection, pause):
            nonlocal news
            while True:
                with suppress(TimeoutError):
                    await asyncio.wait_for(woken.wait(), pause)
                woken.clear()
                reply = await self._sync(connection)
                news, pause = reply.news, reply.ask_again_seconds
                synced.set()

        async def listen(connection, pause):
            while True:
                await asyncio.sleep(pause)
                self.waiting += 1
                answer = await connection.ask(f"wait/?news={news}&timeout=20", None, wire.News)
                self.waiting -= 1
                self.requests += 1
                if answer.news != news:
                    synced.clear()
                    woken.set()
                    await synced.wait()
                pause = answer.pause_seconds

        await asyncio.gather(
            *(
                talk(Connection(self._url, secret), self._chance.uniform(0, pause))
                for talk, pause in zip((keep_in_sync, listen), self._pauses, strict=True)
            )
        )

    async def _sync(self, connection):
        reports = []
        while True:
            reply = await connection.ask("sync/", request(reports, 8), wire.SyncReply)
            self.requests += 1
            if not (reports := list(map(report, reply.work))):
                return reply
            self.starts.put(time.monotonic())


def run(folder, seconds):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 2 * HOSTS + 100), most))
    site = Site(folder)
    try:
        token = site.add_user("admin", "--admin")
        shell = [sys.executable, "-m", "django", "shell", "-v0", "-c", ENROL % HOSTS]
        *secrets, heartbeat, poll = site.run(shell).stdout.split()
        with Crowd(site.start().url, secrets, (float(heartbeat), float(poll))) as crowd:
            yield from measure(site, site.client(token), crowd, seconds)
        assert "Traceback" not in site.server.output, site.server.output
        yield Figure("a host's row, with its indexes", row_bytes(site)["Host"], "bytes")
    finally:
        site.close()


def measure(site, client, crowd, seconds):
    time.sleep(WARM_UP_SECONDS)
    server = ServerCpu(site)
    cores, rate = load(server, crowd, seconds)
    yield Figure(f"{HOSTS:,} idle hosts, {rate:.0f} requests/s", cores, "cores", at_most=0.5)
    yield Figure("the server's CPU for each request", 1000 * cores / rate, "ms")
    yield Figure("hosts that are waiting for news", crowd.waiting, "")
    slowest = max(time_to_start(client, crowd) for _ in range(5))
    yield Figure("submit to a host's having the job, worst of 5", slowest, "s", at_most=1)

    # With a batch open, the regulator reads every host in each pass.
    client.submit(command=["true"], cpus=64)
    time.sleep(2)
    cores, _ = load(server, crowd, WAITING_SECONDS)
    yield Figure(
        "the same hosts, while a batch waits for a larger one", cores, "cores", at_most=0.5
    )
    browser = pages.signed_in(site)
    ms, address = max((pages.p95(browser.get, site.url + address), address) for address in PAGES)
    what = f"meanwhile the slowest page, {address}, 95th percentile"
    yield Figure(what, ms, "ms", at_most=pages.TARGET_MS)
    assert f"{HOSTS:,}" in browser.get(f"{site.url}/admin/").text, "Hosts look offline."


def load(server, crowd, seconds):
    """The cores in use, and the requests a second."""
    cpu, requests = server.seconds(), crowd.requests
    with Stopwatch() as watch:
        time.sleep(seconds)
    return (server.seconds() - cpu) / watch.seconds, (crowd.requests - requests) / watch.seconds


def time_to_start(client, crowd):
    time.sleep(1)
    began = time.monotonic()
    client.submit(command=["fit"], outputs=["fit.json"])
    return crowd.starts.get(timeout=60) - began
