"""A server joins a site only if it agrees with those that are running.

Nothing is held against a server that has stopped, so a whole site can change its key or its store.
"""

from datetime import datetime, timedelta

from scheduler.errors import Conflict
from scheduler.nodes.models import Node
from scheduler.nodes.traits import VITAL

PULSE_SECONDS = 10
PATIENCE = timedelta(seconds=3 * PULSE_SECONDS)


def join(name: str, traits: dict[str, str], now: datetime) -> list[str]:
    """Return warnings for the operator. The caller sees to it that servers join one at a time."""
    Node.objects.filter(heard_at__lt=now - PATIENCE).delete()
    differences = {
        variable: other
        for other in Node.objects.exclude(name=name)
        for variable, value in traits.items()
        if other.traits.get(variable, value) != value
    }
    if faults := [f"{o} {VITAL[v]}." for v, o in differences.items() if v in VITAL]:
        lines = [
            "This server disagrees with another of the site.",
            *faults,
            f"To change these, stop every server first. One that was killed counts for "
            f"{PATIENCE.seconds} seconds more.",
        ]
        raise Conflict("nodes_disagree", "%(lines)s", lines="\n".join(lines))
    pulse(name, traits, now)
    return [
        f"Warning: {variable} is “{traits[variable]}” here, but “{other.traits[variable]}” "
        f"for {other}. Set the same on each."
        for variable, other in differences.items()
    ]


def pulse(name: str, traits: dict[str, str], now: datetime) -> None:
    Node.objects.update_or_create(name=name, defaults={"traits": traits, "heard_at": now})


def leave(name: str) -> None:
    Node.objects.filter(name=name).delete()
