"""Rounds that ran at times of a test's choosing, in seconds from their batch's start."""

from datetime import timedelta

from scheduler.files.intake import Intake
from scheduler.rounds import adding


def at(batch, seconds):
    return batch.created_at + timedelta(seconds=seconds)


def backdate(batch, seconds):
    """So that its rounds can lie in the past."""
    batch.created_at = batch.started_at = at(batch, -seconds)
    batch.save()
    return batch


def add(batch, seconds, items=1, groups=1):
    with Intake(batch.submitter) as intake:
        made = adding.add(batch, intake, {"items": list(range(items)), "groups": groups})
    batch.rounds.filter(pk=made.pk).update(created_at=at(batch, seconds))
    return made


def work(batch, host, start, end, seconds, jobs=1):
    """The host takes some jobs, and reports at ``end`` that each took so many seconds."""
    taken = host.sync(free_cpus=jobs, free_memory_bytes=10**9, now=at(batch, start)).work
    assert len(taken) == jobs
    outputs = {"results.json": b"[]"}
    reports = [host.report(each, outputs, elapsed_seconds=seconds) for each in taken]
    host.sync(reports, now=at(batch, end))


def steadily(batch, host, rounds, start=0):
    """Each takes 10 s: 2 in the script, 7 on the host and 1 besides."""
    for begin in range(start, start + 10 * rounds, 10):
        add(batch, begin + 2, items=14)
        work(batch, host, begin + 2, begin + 10, 7)
