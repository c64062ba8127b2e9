"""The BOINC scheduler route, on 8 connections that ask for 50 jobs without pause.

BOINC's own figure is for handing out alone, and so is the first here. The others add the reports,
and then the uploads. Each has a site of its own, filled as for `dispatch`. BENCH_SECONDS shortens
the runs, and BENCH_RUNS chooses among them.
"""

import asyncio
import os
import time

from tests.benchmarks import dispatch
from tests.benchmarks.boinc_clients import CORES, Client
from tests.benchmarks.dispatch_costs import ServerCpu
from tests.benchmarks.dispatch_hosts import Connection
from tests.benchmarks.measuring import Figure, chosen_runs

RUNS = ("handing", "reporting", "uploading")
SECONDS = float(os.environ.get("BENCH_SECONDS", 20))
CONNECTIONS = 8
TUNED_BOINC = 1540


def run(folder):
    chosen = chosen_runs(RUNS)
    if "handing" in chosen:
        rate, cpu_ms = handing_out(folder / "handing")
        what = f"{dispatch.DATABASE}, {CORES} jobs a request, handing out only"
        yield Figure(what, rate, "jobs/s", at_least=TUNED_BOINC)
        yield Figure("the server's CPU for a request", cpu_ms * CORES, "ms")
    if "reporting" in chosen:
        rate, cpu_ms = whole_lives(folder / "reporting", uploads=False)
        yield Figure("handed out and reported, with no output", rate, "jobs/s")
        yield Figure("the server's CPU for a request", cpu_ms * CORES, "ms")
    if "uploading" in chosen:
        rate, cpu_ms = whole_lives(folder / "uploading", uploads=True)
        yield Figure("the same, each with an upload of an output and a log", rate, "jobs/s")
        yield Figure("the server's CPU for a job", cpu_ms, "ms")


def handing_out(folder):
    """Jobs a second, and the server's CPU for each in ms.

    A client that holds work is given no more until it reports, so each request is another's. There
    are as many as would last the run at the target's rate, and they have all attached before.
    """

    async def in_turn(action, clients):
        connection = Connection(site.url, "")
        done = [await action(client, connection) for client in clients]
        connection.close()
        return done

    def each(action, clients):
        line = iter(clients)
        return [n for done in together(lambda _: in_turn(action, line)) for n in done]

    with dispatch.filled_site(folder, jobs="app") as (site, key):
        warming = 4 * CONNECTIONS
        clients = [Client(key, n) for n in range(warming + int(SECONDS * TUNED_BOINC / CORES))]
        each(Client.attach, clients)
        early = sum(given for _, given in each(Client.call, clients[:warming]))
        server = ServerCpu(site)
        cpu, start = server.seconds(), time.monotonic()
        jobs = sum(given for _, given in each(Client.call, clients[warming:]))
        seconds, cpu = time.monotonic() - start, server.seconds() - cpu
        assert dispatch.stop_and_count(site)["running"] == early + jobs
    return jobs / seconds, 1000 * cpu / jobs


def whole_lives(folder, *, uploads):
    """Likewise. A job counts once its result is acknowledged, until the last has been."""

    async def work(number, seconds):
        client, connection, reported = clients[number], Connection(site.url, ""), 0
        until = time.monotonic() + seconds
        await client.call(connection)
        while True:
            if uploads:
                await client.upload_all(connection)
            goes_on = time.monotonic() < until
            reported += (await client.call(connection, idle=CORES * goes_on))[0]
            if not goes_on:
                connection.close()
                return reported

    async def attach(number):
        await clients[number].attach(connection := Connection(site.url, ""))
        connection.close()

    with dispatch.filled_site(folder, jobs="app with output" if uploads else "app") as (site, key):
        clients = [Client(key, number) for number in range(CONNECTIONS)]
        together(attach)
        early = sum(together(lambda number: work(number, dispatch.WARM_UP_SECONDS)))
        server = ServerCpu(site)
        cpu, start = server.seconds(), time.monotonic()
        jobs = sum(together(lambda number: work(number, SECONDS)))
        seconds, cpu = time.monotonic() - start, server.seconds() - cpu
        counts, total = dispatch.stop_and_count(site), early + jobs
        assert (counts["succeeded"], counts["outputs"]) == (total, 2 * total * uploads), counts
    return jobs / seconds, 1000 * cpu / jobs


def together(work):
    """Run ``work(number)`` for each connection, and return what they return."""

    async def gathered():
        return await asyncio.gather(*map(work, range(CONNECTIONS)))

    return asyncio.run(gathered())
