"""One output of a stage: copying or dealing its items to its edges."""

import zlib
from collections.abc import Collection

from batchyard.agent.stages.channels import Sender
from batchyard.agent.stages.pipes import OutPipe
from batchyard.agent.stages.waiting import Changes
from batchyard.stages import Mark
from batchyard.wire import Port


class Outlet:
    """It goes on from a ``mark``, which also says whose turn it is."""

    def __init__(self, port: Port, mark: Mark, dropped: Collection[int], changes: Changes) -> None:
        self.port, self.mark = port, mark
        self.senders = [Sender(edge, changes) for edge in port.edges if edge not in dropped]
        self.size = 0
        """The bytes that it has given in this run."""
        self.is_blocked = False
        """Whether it has items that have to wait."""
        self.is_held = self.is_closed = False
        """While it is held its items wait. Once it is closed they are thrown away."""
        self._changes = changes
        self._turns = [port.edges.index(sender.edge) for sender in self.senders]

    async def forward(self, pipe: OutPipe) -> None:
        while items := await pipe.read():
            await self.give(items)

    async def give(self, items: list[bytes]) -> None:
        """Each chunk goes to all the edges at once, so there may be a cut whenever this waits."""
        self.is_blocked, start = True, 0
        while start < len(items):
            await self._changes.until(lambda: self.is_closed or self._has_room())
            if self.is_closed:
                break
            room = min((sender.room for sender in self.senders), default=len(items))
            end = start + room * (len(self.port.edges) if self.port.deals else 1)
            self._send(items[start:end])
            start = end
        self.is_blocked = False
        self._changes.note()

    def _has_room(self) -> bool:
        return not self.is_held and all(sender.room for sender in self.senders)

    def _send(self, items: list[bytes]) -> None:
        data, count = b"".join(items), len(self.port.edges)
        for turn, sender in zip(self._turns, self.senders, strict=True):
            if not self.port.deals:
                sender.send(len(items), data)
            elif hand := items[(turn - self.mark.items) % count :: count]:
                sender.send(len(hand), b"".join(hand))
        self.mark = Mark(self.mark.items + len(items), zlib.crc32(data, self.mark.crc))
        self.size += len(data)
