"""Small, steady pools to run the policy on."""

from scheduler.policy.rules import Rules
from scheduler.simulation.engine import Engine
from scheduler.simulation.policies import scheduler_for
from scheduler.simulation.scenario import Machine, Scenario, Submission

TEN_MACHINES = [Machine()] * 10


def batch(submitter, jobs, seconds, *, at=0, **facts):
    return Submission(submitter, at, [seconds] * jobs, **facts)


def backlog(submitter, jobs, seconds, **facts):
    return batch(submitter, jobs, seconds, background=True, **facts)


def lab(*submissions, until, machines=TEN_MACHINES, period=5, **facts):
    return Scenario(machines, submissions, until, until, period=period, **facts)


def simulate(scenario, policy="batchyard", *, seed=1, patience=None, **rules):
    return Engine(scenario, scheduler_for(policy, scenario, Rules(**rules), patience), seed).run()


def turnaround(run, number):
    batch = run.batches[number]
    return batch.finished_at - batch.submission.at
