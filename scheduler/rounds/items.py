"""How many items each job of a batch in rounds has."""

from collections.abc import Collection

from django.db.models import QuerySet, Subquery

from scheduler.database.prepared import prepared
from scheduler.rounds.models import Round


@prepared
def _rounds_between(batch: int, lowest: int, highest: int) -> QuerySet[Round]:
    rounds = Round.objects.filter(batch=batch)
    start = rounds.filter(first__lte=lowest).order_by("-first").values("first")[:1]
    return rounds.filter(first__gte=Subquery(start), first__lte=highest).only("first", "sizes")


def of_jobs(batch: int, indexes: Collection[int]) -> dict[int, int]:
    """By index. A listed job counts as one."""
    items = dict.fromkeys(indexes, 1)
    for each in _rounds_between(batch, min(items), max(items)) if items else []:
        sizes = enumerate(each.sizes, each.first)
        items.update((index, size) for index, size in sizes if index in items)
    return items
