"""The way in to one server."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any, Self

from batchyard.sdk import broadcasts, credentials, progress
from batchyard.sdk.batch import Batch
from batchyard.sdk.broadcasts import Broadcast
from batchyard.sdk.connection import Connection, Json, segment
from batchyard.sdk.datasets import Datasets
from batchyard.sdk.draft import PathLike
from batchyard.sdk.errors import BatchyardError
from batchyard.sdk.functions import Function, with_function
from batchyard.sdk.open_batch import OpenBatch
from batchyard.sdk.streams import Stream
from batchyard.sdk.submission import Submission


class Client:
    """Without arguments, uses ``BATCHYARD_URL`` and ``BATCHYARD_TOKEN``, else the saved login."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self._connection = Connection(credentials.resolve(url, token))
        self.url = self._connection.url
        self.datasets = Datasets(self._connection)

    def __repr__(self) -> str:
        return f"<Client {self.url}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def submit(self, batch_file: PathLike | None = None, /, **keys: Any) -> Batch:
        """Submit a batch given by ``batch.toml``'s keys, by such a file, or by both.

        ``client.submit(command="python3 fit.py {alpha}", files="fit.py", table="runs.csv")``

        The file can also be an HTCondor submit file: ``client.submit("job.sub")``.
        ``after``, ``from_`` and ``gather`` take an earlier `Batch`, its id, or ``"last"``.
        ``stages`` and ``edges`` make it a pipeline, as in a ``pipeline.toml``.
        """
        return Batch(self._connection, *self._submission(batch_file, keys).submit())

    def open(
        self,
        *,
        function: Function | None = None,
        key: str | None = None,
        replay: bool = True,
        **keys: Any,
    ) -> OpenBatch:
        """Submit a batch with no jobs, to be given rounds. Use it in a ``with`` block.

        ``function`` is what `OpenBatch.map` calls on each item: ``"model.py:evaluate"``, or the
        function itself. The same ``key`` gives the same batch, whose rounds a script that is run
        again will ``replay`` from their stored results. The other keys are those of `submit`.
        """
        keys = (with_function(function, keys) if function else keys) | {"open": True}
        digest = "" if key is None else f"open-{hashlib.sha256(str(key).encode()).hexdigest()}"
        data, warnings = self._submission(None, keys).submit(digest)
        for warning in warnings:
            progress.note(f"Warning: {warning}")
        return OpenBatch(self._connection, data, warnings, replay=replay and key is not None)

    def attach(self, id: int | str, *, replay: bool = False) -> OpenBatch:
        """An open batch of yours, to add rounds after its last, or to ``replay`` from its first."""
        return OpenBatch(self._connection, self.batch(id).data, replay=replay)

    def preview(self, batch_file: PathLike | None = None, /, **keys: Any) -> Json:
        """What `submit` would do: ``jobs``, ``commands``, ``charged_bytes``, ``warnings``."""
        return self._submission(batch_file, keys).preview()

    def batch(self, id: int | str) -> Batch:
        """A batch of yours or shared with you, by id, or your newest if ``id`` is ``"last"``."""
        if id != "last":
            data = self._connection.json("GET", f"batches/{segment(id)}/", expect="id")
            return Batch(self._connection, data)
        for batch in self.batches():
            is_abridged = None in (batch.data.get(key, []) for key in ("chain", "datasets"))
            return batch.refresh() if is_abridged else batch
        raise BatchyardError("not_found", "You have no batches yet.")

    def batches(self, state: str | None = None, *, shared: bool = False) -> Iterator[Batch]:
        """Your batches, or those that others have ``shared`` with you, newest first."""
        for data in self._connection.items(
            "batches/", state=state, shared="true" if shared else None
        ):
            yield Batch(self._connection, data)

    def broadcast(
        self,
        source: PathLike | Stream,
        /,
        *,
        pool: str,
        require: str | None = None,
        name: str | None = None,
        keep: str | int | None = None,
    ) -> Broadcast:
        """Have the hosts of a pool fetch a file now. It returns once the server has all of it.

        An open binary file, or an iterable of bytes, flows on to the hosts while it is read.
        If reading it raises, the broadcast is given up.
        """
        keys = {"pool": pool, "require": require, "name": name, "keep": keep}
        return broadcasts.start(self._connection, source, keys)

    def broadcasts(self) -> Iterator[Broadcast]:
        """Yours, newest first."""
        return (Broadcast(self._connection, d) for d in self._connection.items("broadcasts/"))

    def get_broadcast(self, id: int) -> Broadcast:
        data = self._connection.json("GET", f"broadcasts/{segment(id)}/", expect="id")
        return Broadcast(self._connection, data)

    def me(self) -> Json:
        """Your account, with its quota and what uses it."""
        return self._connection.json("GET", "me/", expect="username")

    def share(self, span: str = "day") -> Json:
        """What you were entitled to and received, over ``3h``, a ``day``, ``week`` or ``month``."""
        return self._connection.json("GET", "me/share/", expect="steps", params={"span": span})

    def apps(self) -> list[Json]:
        return list(self._connection.items("apps/"))

    def app(self, name: str) -> Json:
        return self._connection.json("GET", f"apps/{segment(name)}/", expect="name")

    def hosts(self) -> list[Json]:
        return list(self._connection.items("hosts/"))

    def request_quota(self, size: str | int, why: str = "") -> Json:
        """Ask the admins for a quota of ``"50GB"``, or of a number of bytes, in all."""
        body = {"quota": size, "why": why}
        return self._connection.json("POST", "me/quota-request/", expect="wanted_bytes", json=body)

    def webhooks(self) -> list[Json]:
        return list(self._connection.items("webhooks/"))

    def add_webhook(self, url: str, events: str | Iterable[str] = ()) -> Json:
        """Have ``url`` told of these events of your batches, or of all. Keep its ``secret``."""
        body = {"url": url, "events": [events] if isinstance(events, str) else list(events)}
        return self._connection.json("POST", "webhooks/", expect="secret", json=body)

    def remove_webhook(self, id: int) -> None:
        self._connection.request("DELETE", f"webhooks/{segment(id)}/")

    def _submission(self, batch_file: PathLike | None, keys: Json) -> Submission:
        if keys.get("again") == "last":
            keys["again"] = self.batch("last").id
        return Submission(self._connection, batch_file, keys)
