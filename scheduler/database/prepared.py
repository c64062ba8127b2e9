"""Querysets that are compiled once, for code that runs them hundreds of times a second.

    @prepared
    def jobs_of(batch: int) -> QuerySet[Job]:
        return Job.objects.filter(batch=batch)

The function runs once, with a placeholder for each argument, so it can only pass them on to a
filter. `jobs_of(7)` then gives a list of ordinary instances. Annotations, and the tuples of
`values_list`, come as the database gives them.
"""

from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from inspect import signature
from typing import Any, Generic, ParamSpec, TypeVar

import msgspec
from django.db import connection, models
from django.db.models import Expression, F, Func, Model, QuerySet

from scheduler.database import instances, statements

P = ParamSpec("P")
R = TypeVar("R")


class _Placeholder(Expression):
    def __init__(self, position: int) -> None:
        super().__init__(models.Field())
        self.position = position
        self.adapt: Callable[[Any], Any] = lambda value: value

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return "%s", [self]


class Among(Func):
    """``column__in=ids`` for a prepared query: the same SQL however many ids there are."""

    output_field = models.BooleanField()

    def __init__(self, column: str, ids: Collection[int]) -> None:
        super().__init__(F(column), ids)

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self._as(compiler, "{} IN (SELECT value FROM json_each(%s))", "[%s]")

    def as_postgresql(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self._as(compiler, "{} = ANY(%s::bigint[])", "{%s}")

    def _as(self, compiler: Any, template: str, brackets: str) -> Any:
        column, ids = self.get_source_expressions()
        ids.adapt = lambda numbers: brackets % ",".join(map(str, numbers))
        return template.format(compiler.compile(column)[0]), [ids]


def _literal(value: Any) -> str:
    return connection.schema_editor().quote_value(value).replace("%", "%%")


@lru_cache(1000)  # The attempts of one request share their times.
def _aware(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


# The other columns of Batchyard's models come from both databases as they are wanted.
_DECODERS: dict[str, Callable[[Any], Any]] = {
    "JSONField": msgspec.json.decode,
    "DateTimeField": _aware,
}


class _Reader:
    """Makes one model's instances from its columns, and those of its ``select_related``."""

    def __init__(
        self, info: dict[str, Any], select: list[Any], annotations: dict[str, int]
    ) -> None:
        self._annotations = annotations.items()
        self._model, positions = info["model"], info["select_fields"]
        fields = [select[position][0].target for position in positions]
        self._columns = slice(positions[0], positions[-1] + 1)
        self._pk = positions[fields.index(self._model._meta.pk)]
        self._names = [field.attname for field in fields]
        self._decoders = [
            (field.attname, decode)
            for field in fields
            if (decode := _DECODERS.get(field.get_internal_type()))
        ]
        self._related = [
            (_Reader(related, select, {}), related["local_setter"], related["remote_setter"])
            for related in info.get("related_klass_infos", [])
        ]

    def read(self, row: Sequence[Any], made: dict[Any, Model]) -> Model | None:
        """A row that is joined to many is made only once, and shared."""
        if (pk := row[self._pk]) is None:
            return None
        if (instance := made.get((self, pk))) is not None:
            return instance
        values = dict(zip(self._names, row[self._columns]))  # noqa: B905  The check is slow.
        for name, position in self._annotations:
            values[name] = row[position]
        for name, decode in self._decoders:
            if (value := values[name]) is not None:
                values[name] = decode(value)
        instance = made[self, pk] = instances.stored(self._model, values)
        for reader, set_here, set_there in self._related:
            set_here(instance, related := reader.read(row, made))
            if related is not None:
                set_there(related, instance)
        return instance


class Prepared(Generic[P, R]):
    def __init__(self, build: Callable[P, QuerySet[Any, R]]) -> None:
        self._build: Callable[..., QuerySet[Any, R]] = build

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> list[R]:
        """Arguments are given by position."""
        return self._run(self._compiled[0], self._params(args))

    def firsts(self, counts: dict[int, int]) -> list[R]:
        """For each value of the one argument, so many of its first rows, in one statement."""
        part = f"SELECT * FROM ({self._compiled[0]} LIMIT %s) AS part"
        params = [p for value, count in counts.items() for p in (*self._params([value]), count)]
        return self._run(" UNION ALL ".join([part] * len(counts)), params) if counts else []

    @cached_property
    def _compiled(self) -> tuple[str, list[_Placeholder], _Reader | None]:
        placeholders = map(_Placeholder, range(len(signature(self._build).parameters)))
        query = self._build(*placeholders).query
        compiler: Any = query.get_compiler(connection=connection)
        sql, params = compiler.as_sql()
        shape = compiler.klass_info, compiler.select, compiler.annotation_col_map
        reader = None if query.values_select else _Reader(*shape)
        # With the constants in its text, the planner can choose its indexes once and for all.
        sql %= tuple("%s" if isinstance(p, _Placeholder) else _literal(p) for p in params)
        return sql, [p for p in params if isinstance(p, _Placeholder)], reader

    def _params(self, args: Sequence[Any]) -> list[Any]:
        return [each.adapt(args[each.position]) for each in self._compiled[1]]

    def _run(self, sql: str, params: list[Any]) -> list[Any]:
        rows = statements.run(sql, params)
        made: dict[Any, Model] = {}
        return [reader.read(row, made) for row in rows] if (reader := self._compiled[2]) else rows


def prepared(build: Callable[P, QuerySet[Any, R]]) -> Prepared[P, R]:
    return Prepared(build)
