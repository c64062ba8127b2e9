"""The agent's threads, with its real cache and a scripted server."""

import threading
from contextlib import contextmanager
from queue import SimpleQueue

import pytest

from batchyard import wire
from batchyard.agent.cache import Cache
from batchyard.agent.errors import Abandoned, Unavailable
from batchyard.agent.prefetching import Prefetcher
from batchyard.broadcasts import Noted, WantedFile, WantedFiles
from tests.agent.harness import eventually
from tests.api.calls import sha256
from tests.broadcasts.calls import DATA


class Server:
    def __init__(self):
        self.files, self.asked, self.endings = {}, threading.Event(), SimpleQueue()
        self.outages = [Unavailable("It is restarting.")]

    def list_broadcasts(self):
        self.asked.set()
        return WantedFiles(list(self.files.values()))

    def broadcast(self, id):
        if id not in self.files:
            raise Abandoned
        return self.files[id]

    @contextmanager
    def download_broadcast(self, id, offset, direct):
        yield offset, iter([DATA[offset:]])

    @contextmanager
    def read_stream(self, id, offset):
        yield iter([DATA[offset : self.broadcast(id).size]])

    def tell_progress(self, id, progress):
        if progress.ended and self.outages:
            raise self.outages.pop()
        if progress.ended:
            del self.files[id]
            self.endings.put(progress)
        return Noted(1)


@pytest.fixture
def server():
    return Server()


@pytest.fixture
def announce(server, tmp_path):
    def start(work):
        threading.Thread(target=work, daemon=True).start()

    prefetcher = Prefetcher(server, Cache(tmp_path, 2 * len(DATA), server), start)
    start(prefetcher.keep_fetching)

    def announce(file, trouble=""):
        server.files[file.broadcast] = file
        request = wire.SyncRequest(wire.VERSION, "1", trouble=trouble)
        prefetcher.note(request, wire.SyncReply(broadcasts=file.broadcast))

    return announce


def test_file_waits_while_the_host_is_on_battery_and_its_end_outlasts_an_outage(
    server, announce, tmp_path
):
    file = WantedFile(1, len(DATA), sha256(DATA), executable=True)
    announce(file, wire.ON_BATTERY)
    assert not server.asked.wait(0.05)

    announce(file)

    ending = server.endings.get(timeout=15)
    assert (ending.received, ending.error) == (len(DATA), "")
    assert (tmp_path / f"{sha256(DATA)}-x").read_bytes() == DATA


def test_wrong_bytes_are_reported_and_not_kept(server, announce, tmp_path):
    announce(WantedFile(1, len(DATA), sha256(b"other")))

    assert "does not match its SHA-256" in server.endings.get(timeout=15).error
    assert not (tmp_path / sha256(b"other")).exists()


def test_quiet_streams_hold_up_no_file_and_leave_nothing_when_removed(server, announce, tmp_path):
    for id in (1, 2, 3):
        announce(WantedFile(id, 1000))
    eventually(lambda: [part.stat().st_size for part in tmp_path.glob("stream-*")] == [1000] * 3)

    announce(WantedFile(4, len(DATA), sha256(DATA)))
    assert server.endings.get(timeout=15).error == ""
    server.files.clear()

    eventually(lambda: [path.name for path in tmp_path.iterdir()] == [sha256(DATA)])
