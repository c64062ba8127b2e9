"""What a batch has on record of its environment."""

from dataclasses import dataclass
from typing import Any

import msgspec

from batchyard.blueprints import Blueprint
from scheduler.batches.models import Batch
from scheduler.environments import locks
from scheduler.environments.models import Build, Lock

MOST_FAILURES = 5


@dataclass
class Record:
    file: str
    kind: str
    blueprint: Blueprint
    locks: list[Lock]
    failures: list[Build]


def of(batch: Batch) -> Record | None:
    if not (environment := batch.environment):
        return None
    found = locks.within(environment, batch.reach)
    if batch.finished_at:  # Later batches may share the environment, and add to its locks.
        found = [lock for lock in found if lock.created_at <= batch.finished_at]
    distinct: dict[tuple[object, ...], Lock] = {}
    for lock in found:  # Several pools may have the same.
        distinct.setdefault((lock.platform, lock.python, *lock.packages), lock)
    failures = batch.builds.filter(failed=True).select_related("host")
    return Record(
        file=batch.env,
        kind=environment.blueprint.kind.name.lower(),
        blueprint=environment.blueprint,
        locks=list(distinct.values()),
        failures=list(failures.order_by("own_trouble", "-ended_at")[:MOST_FAILURES]),
    )


def exported(batch: Batch) -> dict[str, Any] | None:
    """As JSON, and without what went wrong on the way."""
    if not (record := of(batch)):
        return None
    return {
        "file": record.file,
        "kind": record.kind,
        "blueprint": msgspec.to_builtins(record.blueprint),
        "locks": [
            {"platform": each.platform, "python": each.python, "packages": each.stored_packages}
            for each in record.locks
        ],
    }
