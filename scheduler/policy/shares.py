"""What each active submitter's share comes to, with their groups and the hosts that they give."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from scheduler.policy.rules import Rules


@dataclass(frozen=True)
class Holder:
    """A submitter or a group, with the part of the pool's power that its hosts make up."""

    share: float
    contributed: float = 0
    members: frozenset[int] = frozenset()


def effective_shares(
    active: Mapping[int, Holder], groups: Iterable[Holder], rules: Rules
) -> dict[int, float]:
    """A group's share is split evenly among those of its members who are active."""
    holders = [(holder, {pk}) for pk, holder in active.items()]
    holders += [(group, active.keys() & group.members) for group in groups]
    holders = [(holder, users) for holder, users in holders if users]
    total = sum(holder.share for holder, _ in holders)
    shares = dict.fromkeys(active, 0.0)
    for holder, users in holders:
        share = holder.share + rules.contribution_weight * holder.contributed * total
        for pk in users:
            shares[pk] += share / len(users)
    return shares
