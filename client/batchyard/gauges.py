"""What a host measures for the placing of pipelines. It all rides in the sync.

The server asks a host for *soundings* by naming peers in a reply. The host reads filler from each
in turn, and says in its next requests how fast it came. `wire` says how messages may change.
"""

from msgspec import Struct

SUBJECT = "sounding"
"""What a grant for a sounding opens."""
MAX_SOUNDINGS = 7
"""The most that one reply asks for, or one request tells of."""


class Load(Struct):
    """Jobs can get ``free_cores`` here, with what they use now, for ``percent`` of the time."""

    free_cores: float
    percent: int = 100


class Sounding(Struct):
    """The bytes a second that came from ``sender``: 0 if it cannot be reached, or None if unsaid.

    Meanwhile the busier of the two hosts carried ``beside`` bytes a second of other traffic,
    which may or may not have been in the way.
    """

    sender: int
    rate: float | None = None
    beside: float = 0
