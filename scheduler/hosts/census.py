"""The online hosts, counted by the database, since a page cannot afford to load thousands."""

from collections.abc import Iterator
from typing import NamedTuple

from django.db.models import BooleanField, Count, ExpressionWrapper, Max, Q

from scheduler.database.expressions import quick_json
from scheduler.hosts.models import Host
from scheduler.policy import targets
from scheduler.policy.matching import Offer


class Kind(NamedTuple):
    """Hosts that fit the same jobs. ``offer`` has the memory of the largest."""

    offer: Offer
    hosts: int
    limits_length: bool
    client: str


def take(memory_bytes: int = 0) -> Iterator[Kind]:
    """Hosts with ``memory_bytes`` are never counted together with hosts that have less."""
    alike = Host.objects.online().values(
        "cpus",
        "pool",
        "allow_scripts",
        "platform",
        "targets",
        "client",
        apps=quick_json("only_apps"),
        submitters=quick_json("only_submitters"),
        limits_length=_holds(Q(longest_job_seconds__gt=0)),
        is_large=_holds(Q(memory_bytes__gte=memory_bytes)),
    )
    for row in alike.annotate(memory=Max("memory_bytes"), hosts=Count("*")):
        runs = targets.of_host(row["platform"], row["targets"])
        machine = row["cpus"], row["memory"], row["pool"], row["allow_scripts"], runs
        offer = Offer(*machine, tuple(row["apps"]), tuple(row["submitters"]))
        yield Kind(offer, row["hosts"], row["limits_length"], row["client"])


def _holds(condition: Q) -> ExpressionWrapper:
    return ExpressionWrapper(condition, output_field=BooleanField())
