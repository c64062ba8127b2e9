"""Hosts in this process, and a stand-in server that lines them up as they ask."""

import threading
from concurrent.futures import Future
from contextlib import contextmanager

import msgspec

from batchyard import grants, relays, wire
from batchyard.agent.attempt import Attempt
from batchyard.agent.cache import Cache
from batchyard.agent.holdings import Holdings
from batchyard.agent.origin import Extent
from batchyard.agent.peers.addresses import Address
from batchyard.agent.peers.exchange import Exchange
from batchyard.agent.peers.listener import Listener
from batchyard.agent.server import Server
from tests.agent.fake_dispatch import CREDENTIAL, FakeDispatch, Handler, sha256
from tests.agent.harness import eventually

LOOPBACK = "127.0.0.1"


def in_background(function, *args):
    future = Future()

    def run():
        try:
            future.set_result(function(*args))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def grant_for(peer, subject, **changes):
    grant = grants.Grant(subject, 99, LOOPBACK, peer.clock + grants.GRANT_SECONDS)
    return grants.sign(msgspec.structs.replace(grant, **changes), peer.key)


class RelayServer(FakeDispatch):
    """A host's attempt is named by its id. Half of a download waits for `flow`."""

    def __init__(self, content):
        super().__init__()
        self._http.RequestHandlerClass = RelayHandler
        self.content, self.file = content, wire.InputFile("big", sha256(content), len(content))
        self.peers, self.order, self.relay_reports = {}, [], []
        self.flow = threading.Event()

    def close(self):
        self.flow.set()
        super().close()

    def next_id(self):
        return len(self.peers) + 1

    def sync(self, request):
        reply = super().sync(request)
        self.live.clear()  # Or they would be sent to the other agents too.
        self.peers |= {int(work.attempt): request.peer for work in reply.work}
        return msgspec.structs.replace(reply, relays=True)

    def place(self, join):
        if (host := int(join.attempt)) not in self.order:
            self.order.append(host)
        ahead = [(each, self.peers[each]) for each in self.order[: self.order.index(host)]]
        sources = [relays.PeerSource(n, p.ip, p.port, grant_for(p, join.subject)) for n, p in ahead]
        return relays.Place(relay=1, sources=sources[::-1])

    def legs(self, *hosts):
        """Wait for the legs of these hosts."""

        def told():
            return {leg.host: leg for report in self.relay_reports for leg in report.legs}

        eventually(lambda: told().keys() >= {host.id for host in hosts})
        return [told()[host.id] for host in hosts]


class RelayHandler(Handler):
    def relays(self):
        if self.parts[-1] == "report":
            report = msgspec.json.decode(self.body, type=relays.RelayReport)
            self.dispatch.relay_reports.append(report)
            return self.answer(204, b"")
        place = self.dispatch.place(msgspec.json.decode(self.body, type=relays.Join))
        return self.answer(200, msgspec.json.encode(place))

    def inputs(self):
        start = int(self.headers.get("Range", "0").removeprefix("bytes=").removesuffix("-"))
        self.dispatch.downloads.append(start)
        content = self.dispatch.content
        half = max(start, len(content) // 2)
        self.dispatch.changed.release()
        try:
            self.answer(206 if start else 200, content[start:half], length=len(content) - start)
            self.dispatch.flow.wait()
            self.wfile.write(content[half:])
        finally:
            self.dispatch.changed.acquire()


class Host:
    """An agent's cache and peers, without the rest of it."""

    def __init__(self, server, folder, limit):
        self.id, self.server = server.next_id(), server
        self.folder = folder / str(self.id)
        self.folder.mkdir()
        self.attempt = Attempt(str(self.id), self.folder)
        self.listener, self.holdings = Listener(Address(LOOPBACK)), Holdings()
        server.peers[self.id] = self.listener.describe()
        self._connection = connection = Server(server.url, CREDENTIAL, if_unauthorised="")
        self.peers = Exchange(connection, self.listener, self.id)
        self.peers.server_has_relays = True
        self.cache = Cache(self.folder, limit, connection, self.holdings, self.peers)
        self.cached = self.folder / server.file.sha256
        in_background(self.peers.keep_serving, self.cache.open)

    def start(self, stream=None):
        """Returns once it has a place."""
        if stream:
            self._done = in_background(self.cache.prefetch, stream.origin_for(self))
        else:
            self._done = in_background(self.fetch)
        eventually(lambda: self.id in self.server.order)
        return self

    def fetch(self, **changes):
        file = msgspec.structs.replace(self.server.file, **changes)
        (target := self.folder / "in").unlink(missing_ok=True)
        self.cache.place(self.attempt, file, target, may_link=False)

    def has_come(self):
        return sum(path.stat().st_size for path in self.folder.glob("*.part"))

    def wait(self):
        self._done.result(15)

    def ends_with_the_file(self):
        self.wait()
        return self.cached.read_bytes() == self.server.content

    def leave(self):
        self.attempt.cancelled.set()
        self.listener.close()

    def close(self):
        self.leave()
        self._connection.report_relay = lambda *_: None  # Or it would be retried in later tests.


class Stream:
    """What a server has of a broadcast from standard input."""

    def __init__(self):
        self.content, self.has_ended, self.readers = b"", False, set()

    def origin_for(self, host):
        return _StreamOrigin(self, host)


class _StreamOrigin:
    name = "stream"

    def __init__(self, stream, host):
        self._stream, self.cancelled = stream, host.attempt.cancelled
        self.join = relays.Join(attempt=host.attempt.id, broadcast=5)

    def extent(self):
        has_ended, content = self._stream.has_ended, self._stream.content
        return Extent(len(content), sha256(content) if has_ended else "")

    @contextmanager
    def read(self, offset, direct):
        self._stream.readers.add(int(self.join.attempt))
        self.cancelled.wait(0.01)
        yield offset, iter([self._stream.content[offset:]])
