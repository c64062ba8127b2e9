"""What must always be true of relays."""

from collections.abc import Iterator

from django.db.models import Count, F, Q

from scheduler.relays.models import Link, LinkState


def violations() -> Iterator[str]:
    """Positions are what keeps a relay free of cycles."""
    moving = Link.objects.filter(state=LinkState.MOVING)
    if count := moving.filter(Q(position=None) | Q(position__gt=F("relay__positions"))).count():
        yield f"{count} hosts are getting a file at no position that its relay gave out."
    shared = moving.values("relay", "position").annotate(hosts=Count("pk")).filter(hosts__gt=1)
    if count := shared.count():
        yield f"{count} positions in relays have more than one host."
