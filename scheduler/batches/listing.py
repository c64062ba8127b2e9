"""A list of jobs, checked as it grows and kept on disk, so that its length costs no memory."""

import math
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import cached_property

import msgspec

from batchyard.names import folded
from scheduler import phrases
from scheduler.batches import lifecycle
from scheduler.batches.jobs import decode_page
from scheduler.batches.models import Batch, RecipePage
from scheduler.batches.recipes import PAGE, Entry
from scheduler.batches.rules import Rules
from scheduler.database.sets import chunked
from scheduler.errors import FaultList, Refusal, located
from scheduler.phrases import gettext as _

SAMPLE = 5
MAX_COLUMNS = 1000


def pages_of(batch: Batch, at_once: int = 100) -> Iterator[bytes]:
    """A batch's stored pages in order. It need not be locked, since they never change."""
    for numbers in chunked(range(math.ceil(batch.plan.recipe.listed / PAGE)), at_once):
        rows = batch.pages.filter(number__range=(numbers[0], numbers[-1])).order_by("number")
        if len(pages := rows.values_list("entries", flat=True)) < len(numbers):
            raise lifecycle.gone()
        yield from map(bytes, pages)


def first_entries(batch: Batch) -> list[Entry]:
    return decode_page(next(pages_of(batch, at_once=1)))


def name_taken(name: str, first: str) -> Refusal:
    """``first`` says which job has it."""
    text = _(
        "The job name “%(name)s” is taken already (%(first)s). "
        "Give each job its own, differing in more than letter case."
    )
    return Refusal("duplicate_name", text, name=name, first=first)


class Listing(ExitStack):
    def __init__(self, rules: Rules, keep_alive: Callable[[], None] = lambda: None) -> None:
        super().__init__()
        self.rules = rules
        self._keep_alive = keep_alive
        self.sample: list[Entry] = []
        self._columns = dict.fromkeys(rules.recipe.columns)
        self._full_columns: set[str] = set()
        self._adopted: Batch | None = None
        self.count = 0

    @cached_property
    def _spool(self) -> sqlite3.Connection:
        # With no path, SQLite makes a temporary database that spills to disk.
        spool = self.enter_context(closing(sqlite3.connect("")))
        spool.execute("CREATE TABLE entries (name TEXT UNIQUE, place BLOB, entry BLOB)")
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
        names = entry.params.keys()
        self._full_columns = self._full_columns & names if self.count else set(names)
        self.count += 1
        if len(self._columns) < MAX_COLUMNS:
            self._columns |= dict.fromkeys(entry.params)
        if len(self.sample) < SAMPLE:
            self.sample.append(entry)

    def adopt(self, batch: Batch, first: list[Entry]) -> None:
        """List, without checking them again, just the jobs that another batch listed."""
        recipe = batch.plan.recipe
        self._adopted, self.count, self.sample = batch, recipe.listed, first[:SAMPLE]
        self._columns, self._full_columns = dict.fromkeys(recipe.columns), set(recipe.full_columns)
        self.rules.inherited |= self.rules.recipe.params.keys() - self._full_columns

    def _spool_entry(self, entry: Entry, place: str) -> None:
        name = folded(entry.name)
        try:
            row = (name, msgspec.json.encode(phrases.stored(place)), msgspec.json.encode(entry))
            self._spool.execute("INSERT INTO entries VALUES (?, ?, ?)", row)
        except sqlite3.IntegrityError:
            [first] = self._spool.execute("SELECT place FROM entries WHERE name = ?", [name])
            where = phrases.worded(msgspec.json.decode(first[0]))
            raise name_taken(entry.name, where) from None

    def complete(self) -> None:
        """Record in the recipe what was listed."""
        recipe = self.rules.recipe
        recipe.columns = list(self._columns)
        if self.count:
            recipe.listed, recipe.full_columns = self.count, sorted(self._full_columns)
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
        pages = pages_of(self._adopted) if self._adopted else self._pages()
        for chunk in chunked(enumerate(pages), 50):
            keep_alive()
            RecipePage.objects.bulk_create(
                RecipePage(batch=batch, number=number, entries=page) for number, page in chunk
            )
