"""Counting a job's results towards its quorum."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable

from django.db.models import Q

from batchyard import wire
from scheduler.apps.definition import Definition
from scheduler.dispatch.models import Attempt, AttemptState, Output, OutputKind
from scheduler.hosts.models import Host

CHECKS = frozenset(["validate", "compare"])

Tie = tuple[str, int]


def needs_hooks(definition: Definition) -> bool:
    return not CHECKS.isdisjoint(definition.hooks)


def digest(files: Iterable[wire.OutputFile | Output], definition: Definition) -> str:
    """The answer of a result that is compared by its bytes: its outputs, or else its stdout."""
    by_kind = defaultdict(list)
    for file in files:
        by_kind[OutputKind(file.kind)].append(file)
    declared = definition.templates.outputs if definition.templates else []
    ignored = {file.name for file in declared if not file.validated}
    if outputs := by_kind[OutputKind.OUTPUT]:
        compared = sorted((f.name, f.sha256) for f in outputs if f.name not in ignored)
    else:
        compared = [("", log.sha256) for log in by_kind[OutputKind.STDOUT] if log.size]
    return hashlib.sha256(json.dumps(compared).encode()).hexdigest()


def ties(host: int, token: int | None, owner: int | None) -> set[Tie]:
    """Hosts that have any of these in common are one owner."""
    return {(name, pk) for name, pk in (("id", host), ("token", token), ("owner", owner)) if pk}


def ties_of(host: Host) -> set[Tie]:
    return ties(host.pk, host.token_id, host.owner_id)


def by_owner_of(host: Host) -> Q:
    """For attempts."""
    return Q(*((f"host__{name}", pk) for name, pk in sorted(ties_of(host))), _connector=Q.OR)


def owners(hosts: Iterable[Host]) -> int:
    count, seen = 0, set[Tie]()
    for its_ties in map(ties_of, hosts):
        count += seen.isdisjoint(its_ties)
        seen |= its_ties
    return count


def _votes(group: Iterable[Attempt]) -> int:
    return owners(attempt.host for attempt in group)


class Tally:
    """Of all the attempts of one job. Results of different classes of host never match."""

    def __init__(self, attempts: Iterable[Attempt]) -> None:
        attempts = sorted(attempts, key=lambda attempt: attempt.pk)
        self.expected = [a for a in attempts if a.state == AttemptState.RUNNING or a.awaits_check]
        self.answered = [a for a in attempts if a.state == AttemptState.REPORTED and a.answer]
        self.invalid = [a for a in attempts if a.state == AttemptState.INVALID]
        groups = defaultdict(list)
        for attempt in self.answered:
            groups[attempt.host_class, attempt.answer].append(attempt)
        # The compare hook names a group after the result with which it compared the others.
        self.groups = [sorted(g, key=lambda a: a.answer != str(a.pk)) for g in groups.values()]

    def agreeing(self, quorum: int) -> list[Attempt]:
        """The results that make a quorum, if any do."""
        return next((group for group in self.groups if _votes(group) >= quorum), [])

    def disputed(self, host_class: str) -> list[Attempt]:
        """The results of a class, if they are not all the same."""
        alike = [attempt for attempt in self.answered if attempt.host_class == host_class]
        return alike if len({attempt.answer for attempt in alike}) > 1 else []

    def is_alone(self, attempt: Attempt) -> bool:
        return self.answered == [attempt] and not self.expected

    def lacking(self, quorum: int) -> int:
        """How many more attempts it takes if all agree. A job that starts afresh lacks none."""
        newest = max([*self.expected, *self.answered], key=lambda a: a.pk, default=None)
        if not newest:
            return 0
        votes = (_votes(group) for group in self.groups if group[0].host_class == newest.host_class)
        expected = sum(attempt.host_class == newest.host_class for attempt in self.expected)
        return max(quorum - max(votes, default=0) - expected, 0)
