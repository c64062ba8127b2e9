"""Which migrations a database has had, and the tables that those give it."""

from collections.abc import Collection
from functools import cache

from django.db import connection
from django.db.migrations import Migration
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model

Key = tuple[str, str]


@cache
def _on_disk() -> MigrationLoader:
    return MigrationLoader(None)


def applied() -> set[Key]:
    recorded = MigrationRecorder(connection).applied_migrations()
    return {key for key in recorded if key[0] in _on_disk().migrated_apps}


def is_migrated() -> bool:
    return set(_on_disk().graph.leaf_nodes()) <= applied()


def unknown(migrations: Collection[Key]) -> list[str]:
    """Those that a newer version of Batchyard must have made."""
    known = set(_on_disk().disk_migrations)
    known.update(key for each in _on_disk().disk_migrations.values() for key in each.replaces)
    return sorted(".".join(key) for key in migrations if key not in known)


def tables(migrations: Collection[Key]) -> dict[str, type[Model]]:
    nodes = [key for key in migrations if key in _on_disk().graph.nodes]
    models = _on_disk().graph.make_state(nodes).apps.get_models(include_auto_created=True)
    return {m._meta.db_table: m for m in models if m._meta.managed and not m._meta.proxy}


def build(migrations: Collection[Key]) -> None:
    """Give an empty database these migrations, and none of the rows that ``migrate`` adds."""
    executor = MigrationExecutor(connection)
    everything = executor.migration_plan(executor.loader.graph.leaf_nodes())
    executor.migrate(None, [step for step in everything if _key(step[0]) in migrations])
    connection.check_constraints()  # It defers again those that a migration made immediate.


def _key(migration: Migration) -> Key:
    return migration.app_label, migration.name
