"""Many counts and sums about one row, read in one statement that is compiled once.

    @tally(Batch)
    def figures(batch: int) -> Figures:
        return {"jobs": Rows(Job.objects.filter(batch=batch))}

`figures(7)` then gives ``{"jobs": 12}``. As with `prepared`, the argument can only go to a filter.
"""

from collections.abc import Callable
from functools import cache

from django.db.models import BigIntegerField, F, Model, QuerySet, Subquery

from scheduler.database.prepared import prepared

Figures = dict[str, Subquery]


class Rows(Subquery):
    """How many there are."""

    template = "(SELECT COUNT(*) FROM (%(subquery)s) AS counted)"
    output_field = BigIntegerField()

    def __init__(self, rows: QuerySet, field: str = "pk") -> None:
        super().__init__(rows.order_by().values(figure=F(field)))


class Total(Rows):
    """The sum of a field."""

    template = "(SELECT CAST(COALESCE(SUM(figure), 0) AS bigint) FROM (%(subquery)s) AS summed)"


def tally(
    model: type[Model],
) -> Callable[[Callable[[int], Figures]], Callable[[int], dict[str, int]]]:
    def decorate(build: Callable[[int], Figures]) -> Callable[[int], dict[str, int]]:
        names = cache(lambda: list(build(0)))

        @prepared
        def row(pk: int) -> QuerySet:
            return model._base_manager.filter(pk=pk).values_list("pk", *build(pk).values())

        def read(pk: int) -> dict[str, int]:
            [(_, *figures)] = row(pk)
            return dict(zip(names(), figures, strict=True))

        return read

    return decorate
