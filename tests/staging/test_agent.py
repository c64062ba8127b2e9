"""The agent's threads, with its real cache and a scripted server."""

import threading
from contextlib import contextmanager
from queue import SimpleQueue

import pytest

from batchyard import wire
from batchyard.agent.cache import Cache
from batchyard.agent.errors import Abandoned, Unavailable
from batchyard.agent.staging import Stager
from batchyard.stagings import Noted, Staging, Stagings
from tests.agent.harness import eventually
from tests.api.calls import sha256
from tests.staging.calls import DATA


class Server:
    def __init__(self):
        self.files, self.asked, self.endings = {}, threading.Event(), SimpleQueue()
        self.outages = [Unavailable("It is restarting.")]

    def list_stagings(self):
        self.asked.set()
        return Stagings(list(self.files.values()))

    def staging(self, id):
        if id not in self.files:
            raise Abandoned
        return self.files[id]

    @contextmanager
    def download_staged(self, id, offset, direct):
        yield offset, iter([DATA[offset:]])

    @contextmanager
    def read_stream(self, id, offset):
        yield iter([DATA[offset : self.staging(id).size]])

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

    stager = Stager(server, Cache(tmp_path, 2 * len(DATA), server), start)
    start(stager.keep_staging)

    def announce(staging, trouble=""):
        server.files[staging.broadcast] = staging
        request = wire.SyncRequest(wire.VERSION, "1", trouble=trouble)
        stager.note(request, wire.SyncReply(staged=staging.broadcast))

    return announce


def test_file_waits_while_the_host_is_on_battery_and_its_end_outlasts_an_outage(
    server, announce, tmp_path
):
    file = Staging(1, len(DATA), sha256(DATA), executable=True)
    announce(file, wire.ON_BATTERY)
    assert not server.asked.wait(0.05)

    announce(file)

    ending = server.endings.get(timeout=15)
    assert (ending.received, ending.error) == (len(DATA), "")
    assert (tmp_path / f"{sha256(DATA)}-x").read_bytes() == DATA


def test_wrong_bytes_are_reported_and_not_kept(server, announce, tmp_path):
    announce(Staging(1, len(DATA), sha256(b"other")))

    assert "does not match its SHA-256" in server.endings.get(timeout=15).error
    assert not (tmp_path / sha256(b"other")).exists()


def test_quiet_streams_hold_up_no_file_and_leave_nothing_when_removed(server, announce, tmp_path):
    for id in (1, 2, 3):
        announce(Staging(id, 1000))
    eventually(lambda: [part.stat().st_size for part in tmp_path.glob("stream-*")] == [1000] * 3)

    announce(Staging(4, len(DATA), sha256(DATA)))
    assert server.endings.get(timeout=15).error == ""
    server.files.clear()

    eventually(lambda: [path.name for path in tmp_path.iterdir()] == [sha256(DATA)])
