"""A pipeline as it was submitted, once it has been checked."""

from msgspec import Struct

from batchyard.wire import Framing

SAVE_EVERY_SECONDS = 600


class Stage(Struct, frozen=True):
    """``needs`` has those columns of a cohort in which it differs from its batch.

    ``work`` is the submitter's guess at the seconds that an ordinary core spends on an item.
    It is pinned to the ``host`` of that name, and shares one with the stages that it is ``beside``.
    """

    name: str
    command: list[str]
    outputs: list[str] = []
    needs: dict[str, int] = {}
    requirement: str = ""
    host: str = ""
    beside: list[str] = []
    work: float | None = None
    framing: Framing = Framing.LINES
    item_bytes: int = 0
    deals: bool = False
    live: bool = False


class Edge(Struct, frozen=True):
    """Between two stages, by their numbers. An end with no pipe is a standard stream.

    ``size`` is the submitter's guess at the bytes of an item.
    """

    source: int
    target: int
    source_pipe: str = ""
    target_pipe: str = ""
    size: int | None = None


class Graph(Struct, frozen=True):
    """Every edge leads to a later stage. A stage's number is the index of its job.

    With a ``save_every`` of 0 seconds its streams are never cut.
    """

    stages: list[Stage]
    edges: list[Edge]
    save_every: int = SAVE_EVERY_SECONDS
