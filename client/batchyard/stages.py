"""What a host and the server say about a stage of a pipeline.

An attempt with a `wire.Part` does not simply run. Its host sends a `Status` to ``stage/`` every few
seconds and whenever something happens, and does as the `Orders` in the answer say.

A pipeline goes in *runs*, numbered from 1. Each has one placement, and begins at the last *save*.
A save is a cut through every stream: a stage's input ends there, its program exits, and another
is started for the items behind the cut. Sources alone run on. `wire` says how messages may change.
"""

from typing import Annotated

from msgspec import Meta, Struct

from batchyard.relays import Number, PeerSource
from batchyard.wire import OutputFile

MAX_STAGES = 100
MAX_EDGES = 300
MAX_ITEM_BYTES = 64 * 1024 * 1024

Seconds = Annotated[float, Meta(ge=0, le=1e12)]


class Mark(Struct, frozen=True):
    """How many items an outlet had given at a save, and the CRC-32 of them all."""

    items: Number = 0
    crc: Number = 0


class Passed(Struct):
    """A stage is through with all the items before the cut of this ``save``.

    ``files`` are its outputs from them, and what it printed if no edge takes that.
    As in a report, one without ``data`` was PUT beforehand, as a checkpoint's file is.
    """

    save: Number
    files: list[OutputFile] = []
    marks: list[Mark] = []


class Flow(Struct):
    """What has passed along an edge in this run. ``seconds`` is how long it spent on its way."""

    edge: Number
    items: Number
    size: Number
    seconds: Seconds = 0


class Meter(Struct):
    """A stage's totals for this run.

    It is starved while it has nothing to read, and blocked while what it wrote cannot go on.
    """

    seconds: Seconds = 0
    cpu_seconds: Seconds = 0
    starved_seconds: Seconds = 0
    blocked_seconds: Seconds = 0
    taken: list[Flow] = []
    given: list[Flow] = []


class Status(Struct):
    """The first one has ``run`` 0, and says that the stage has its files and could start.

    It is ``done`` once its program has ended well and all its items have gone. ``cut_off`` are the
    edges that have broken in this run. A live source that ``wants_save`` is running out of room.
    One that has ``crashed`` reports that only once its items are saved, or it is ``released``.
    """

    run: Number = 0
    meter: Meter | None = None
    passed: Passed | None = None
    done: bool = False
    cut_off: list[Number] = []
    wants_save: bool = False
    crashed: bool = False


class Supply(Struct):
    """Where the items of an edge come from. Without a ``source``, it is a stage on this host."""

    edge: int
    source: PeerSource | None = None


class Orders(Struct):
    """While ``run`` is 0 the stage stands still. For a new one it goes back to the save ``saved``.

    A source leaves out the items up to its ``marks``, and cuts its streams when ``save`` is ahead
    of its last cut. With ``hold`` it gives nothing after that cut, and with ``close`` it ends.
    The items of the ``dropped`` edges are thrown away, since their stages have succeeded.
    The server has the stage's `Passed` up to ``taken``. One that is ``released`` may report.
    """

    run: int = 0
    saved: int = 0
    save: int = 0
    taken: int = 0
    marks: list[Mark] = []
    supplies: list[Supply] = []
    dropped: list[int] = []
    hold: bool = False
    close: bool = False
    released: bool = False
    ask_again_seconds: float = 2


def subject(batch: int, run: int, edge: int) -> str:
    """What a grant for the items of an edge opens."""
    return f"edge/{batch}/{run}/{edge}"
