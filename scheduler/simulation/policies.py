"""The policies that can be simulated, by name."""

from scheduler.policy.rules import Rules
from scheduler.simulation.availability import Availability
from scheduler.simulation.baselines import Fifo, LogicalStart, RoundRobin
from scheduler.simulation.boinc import Boinc
from scheduler.simulation.scenario import Scenario
from scheduler.simulation.server import Server
from scheduler.simulation.world import Scheduler

BASELINES = {"fifo": Fifo, "round-robin": RoundRobin, "boinc": Boinc, "lst": LogicalStart}
POLICIES = ("batchyard", *BASELINES)

PATIENCE = {Availability.STEADY: 4, Availability.AS_PUBLISHED: 4, Availability.SWAPPED: 2.25}
"""The baselines' resend deadlines: those with the best turnaround for at most 5% of waste."""


def scheduler_for(
    policy: str, scenario: Scenario, rules: Rules, patience: float | None = None
) -> Scheduler:
    if policy == "batchyard":
        return Server(scenario, rules)
    return BASELINES[policy](scenario, patience or PATIENCE[scenario.availability])
