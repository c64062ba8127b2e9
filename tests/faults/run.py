"""One run: a site at work, the faults one after another, and then the audit."""

import os
import threading
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import psutil

from tests.e2e.site import PATIENCE, Site, alive, wait_for
from tests.faults import audit, plan
from tests.faults.proxy import Proxy
from tests.faults.services import PostgreSQL, Redis, kill_family
from tests.faults.submitters import Submitter

SUBMITTERS = ("ada", "ben", "cleo")
AGENTS = ("host-1", "host-2")
LONGEST_OUTAGE_SECONDS = 1
PROCESSES = {
    "web": ["gunicorn"],
    "worker": ["celery-hooks", "celery-quick"],
    "beat": ["celery-beat"],
}


@dataclass
class Outcome:
    tally: Counter
    """The faults that happened, by kind and phase."""
    jobs: int
    findings: list[str]


def run(folder, faults, seed, *, embedded=False, bug="", tell=lambda fault: None):
    """``embedded`` is SQLite and the folder broker. ``bug`` is one of `rigging.BUGS`."""
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, XDG_CACHE_HOME=str(folder / "cache")))
        yard = Yard(stack, folder, plan.Ambush(faults), embedded, bug)
        enough = threading.Event()
        submitters = [
            Submitter(name, token, yard.proxy, folder, seed, enough)
            for name, token in yard.tokens.items()
        ]
        for submitter in submitters:
            submitter.start()
        tally = Counter()
        while yard.ambush.waiting and (fault := yard.ambush.next(PATIENCE)):
            if yard.inflict(fault):
                tally[fault.kind, fault.phase] += 1
                tell(fault)
        enough.set()
        findings = list(_missed(faults, tally)) + list(_stuck(submitters))
        findings += yard.dead_agents()
        yard.let_an_hour_pass()
        findings += audit.findings(yard.site, submitters, yard.proxy)
    jobs = sum(len(order.lines) for each in submitters for order in each.orders.values())
    return Outcome(tally, jobs, findings)


def _missed(faults, tally):
    missed = Counter((fault.kind, fault.phase) for fault in faults) - tally
    for (kind, phase), times in missed.items():
        yield f"The fault “{kind}” during {phase} failed to happen {times} time(s)."


def _stuck(submitters):
    deadline = time.monotonic() + PATIENCE
    for submitter in submitters:
        submitter.join(deadline - time.monotonic())
        if submitter.is_alive():
            yield f"{submitter.name} is still waiting, {PATIENCE} s after the last fault."


class Yard:
    """Every process of the run, and how to kill each and bring it back."""

    def __init__(self, stack, folder, ambush, embedded, bug):
        self.ambush = ambush
        kinds = {} if embedded else {"postgresql": PostgreSQL, "redis": Redis}
        self._services = {
            name: stack.enter_context(kind(folder / f"{name}.log")) for name, kind in kinds.items()
        }
        env = {
            "DJANGO_SETTINGS_MODULE": "tests.faults.settings",
            "DATABASE_URL": "" if embedded else self._services["postgresql"].url,
            "REDIS_URL": "" if embedded else self._services["redis"].url,
            "BATCHYARD_HOST_LEASE": "4s",
            "PLANTED_BUG": bug,
        }
        self.site = stack.enter_context(Site(folder, env))
        self.proxy = stack.enter_context(Proxy(self.site.url, ambush))
        self.site.manage("addapp", Path(__file__).parent / "app")
        self.tokens = {name: self.site.add_user(name) for name in SUBMITTERS}
        self._agents = {name: self._start_agent(name) for name in AGENTS}

    def inflict(self, fault):
        """Return whether it happened. Whatever it killed is running again by then."""
        if fault.kind in plan.MISHAPS:
            if not fault.struck.wait(PATIENCE):
                return False
        else:
            kill, restart = self._victim(fault)
            time.sleep(fault.luck * fault.moment)
            kill()
            fault.struck.set()
            time.sleep((1 - fault.luck) * LONGEST_OUTAGE_SECONDS)
            restart()
        return True

    def dead_agents(self):
        ended = (name for name, agent in self._agents.items() if agent.poll() is not None)
        return [f"{name} gave up: {self._agents[name].output[-300:]}" for name in ended]

    def let_an_hour_pass(self):
        self.site.manage("shell", "-c", "import tests.faults.rigging as r; r.let_an_hour_pass()")

    def _victim(self, fault):
        if service := self._services.get(fault.kind):
            return service.kill, service.start
        if fault.kind == "server":
            return self.site.kill, self._restart_server
        if fault.kind == "agent":
            name = fault.agent or AGENTS[int(fault.luck * len(AGENTS))]
            return self._agents[name].kill, lambda: self._restart_agent(name)
        names = PROCESSES[fault.kind]
        doomed = wait_for(lambda: self._children(names))
        # The server's own supervisor starts them again.
        return (
            lambda: [kill_family(process.pid) for process in doomed],
            lambda: wait_for(lambda: self._children(names), f"{fault.kind} to be restarted"),
        )

    def _children(self, names):
        """The supervisor's children with these names, if all of them are running."""
        pid = self.site.server.pid
        children = alive(psutil.Process(pid).children())
        named = [child for child in children if child.name() in names]
        return named if len(named) == len(names) else None

    def _restart_server(self):
        _keep_log(self.site.server)
        self.site.start()

    def _start_agent(self, name):
        return self.site.start_agent(2, "--url", f"{self.proxy.url}/as/{name}", name=name)

    def _restart_agent(self, name):
        self._agents[name].wait()
        _keep_log(self._agents[name])
        self._agents[name] = self._start_agent(name)


def _keep_log(process):
    with process.log.with_suffix(".earlier.log").open("a") as earlier:
        earlier.write(process.output)
