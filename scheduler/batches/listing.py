"""A list of jobs, checked as it grows and kept on disk, so that its length costs no memory."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import cached_property

import msgspec
from django.utils.translation import gettext as _

from batchyard.names import folded
from scheduler.batches.models import Batch, RecipePage
from scheduler.batches.recipes import PAGE, Entry
from scheduler.batches.rules import Rules
from scheduler.database.sets import chunked
from scheduler.errors import FaultList, Refusal, located

SAMPLE = 5
MAX_COLUMNS = 1000


class Listing(ExitStack):
    def __init__(self, rules: Rules, keep_alive: Callable[[], None] = lambda: None) -> None:
        super().__init__()
        self.rules = rules
        self._keep_alive = keep_alive
        self.sample: list[Entry] = []
        self._columns = dict.fromkeys(rules.recipe.columns)
        self.count = 0

    @cached_property
    def _spool(self) -> sqlite3.Connection:
        # With no path, SQLite makes a temporary database that spills to disk.
        spool = self.enter_context(closing(sqlite3.connect("")))
        spool.execute("CREATE TABLE entries (name TEXT UNIQUE, place TEXT, entry BLOB)")
        return spool

    def add(self, entry: Entry, place: str, faults: FaultList, field: str = "") -> None:
        """Add a job, or a fault that says at which ``place`` it is."""
        self._keep_alive()
        try:
            entry = self.rules.check(entry)
            self._spool_entry(entry, place)
        except Refusal as refusal:
            faults.add(located(refusal, place, field))
            return
        self.count += 1
        if len(self._columns) < MAX_COLUMNS:
            self._columns |= dict.fromkeys(entry.params)
        if len(self.sample) < SAMPLE:
            self.sample.append(entry)

    def _spool_entry(self, entry: Entry, place: str) -> None:
        name = folded(entry.name)
        try:
            row = (name, place, msgspec.json.encode(entry))
            self._spool.execute("INSERT INTO entries VALUES (?, ?, ?)", row)
        except sqlite3.IntegrityError:
            [first] = self._spool.execute("SELECT place FROM entries WHERE name = ?", [name])
            text = _(
                "The job name “%(name)s” is taken already (%(first)s). "
                "Give each job its own, differing in more than letter case."
            )
            raise Refusal("duplicate_name", text, name=entry.name, first=first[0]) from None

    def complete(self) -> None:
        """Record in the recipe what was listed."""
        recipe = self.rules.recipe
        recipe.columns = list(self._columns)
        recipe.listed = self.count or recipe.listed
        self.rules.check_grid(self.sample[0] if self.sample else None)
        self.rules.set_aside_named_files()

    def _pages(self) -> Iterator[bytes]:
        rows = self._spool.execute("SELECT entry FROM entries ORDER BY rowid")
        for page in chunked(rows, PAGE):
            yield b"[" + b",".join(entry for (entry,) in page) + b"]"

    def store(self, batch: Batch, keep_alive: Callable[[], None]) -> None:
        """Write the pages, replacing any that an interrupted try left."""
        if not self.count:
            return
        batch.pages.all().delete()
        for chunk in chunked(enumerate(self._pages()), 20):
            keep_alive()
            RecipePage.objects.bulk_create(
                RecipePage(batch=batch, number=number, entries=page) for number, page in chunk
            )
