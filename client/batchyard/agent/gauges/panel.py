"""All the gauges, as the rest of the agent sees them."""

from collections.abc import Callable

from batchyard.agent.board import Board
from batchyard.agent.gauges.processor import Processor
from batchyard.agent.gauges.sounder import Sounder
from batchyard.agent.peers.exchange import Exchange
from batchyard.gauges import SUBJECT
from batchyard.wire import SyncReply, SyncRequest


class Panel:
    """Each of its ``chores`` needs a thread."""

    def __init__(self, board: Board, peers: Exchange | None, cpu_percent: int) -> None:
        self._processor = Processor(cpu_percent, board.running)
        self.chores: list[Callable[[], None]] = [self._processor.keep_measuring]
        self._sounder = None
        if peers:
            self._sounder = Sounder(peers.listener.ip, board.sync_now)
            peers.route(SUBJECT, self._sounder.serve)
            self.chores.append(self._sounder.keep_sounding)

    def fill(self, request: SyncRequest) -> None:
        request.load = self._processor.load
        request.soundings = self._sounder.untold if self._sounder else []

    def note(self, request: SyncRequest, reply: SyncReply) -> None:
        if self._sounder:
            self._sounder.note(request.soundings, reply.sound)
