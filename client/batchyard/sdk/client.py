"""The way in to one server."""

from collections.abc import Iterator
from typing import Any, Self

from batchyard.sdk import credentials, draft
from batchyard.sdk.batch import Batch
from batchyard.sdk.connection import Connection, Json, segment
from batchyard.sdk.draft import PathLike
from batchyard.sdk.errors import BatchyardError
from batchyard.sdk.submission import Submission


class Client:
    """Without arguments, uses ``BATCHYARD_URL`` and ``BATCHYARD_TOKEN``, else the saved login."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self._connection = Connection(credentials.resolve(url, token))
        self.url = self._connection.url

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
        """
        data, warnings = self._submission(batch_file, keys).submit()
        batch = Batch(self._connection, data)
        batch.warnings = warnings
        return batch

    def preview(self, batch_file: PathLike | None = None, /, **keys: Any) -> Json:
        """What `submit` would do: ``jobs``, ``commands``, ``charged_bytes``, ``warnings``."""
        return self._submission(batch_file, keys).preview()

    def batch(self, id: int | str) -> Batch:
        """One of your batches, by id, or the newest if ``id`` is ``"last"``."""
        if id != "last":
            data = self._connection.json("GET", f"batches/{segment(id)}/", expect="id")
            return Batch(self._connection, data)
        for batch in self.batches():
            return batch
        raise BatchyardError("not_found", "You have no batches yet.")

    def batches(self, state: str | None = None) -> Iterator[Batch]:
        """Your batches, newest first."""
        for data in self._connection.items("batches/", state=state):
            yield Batch(self._connection, data)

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

    def _submission(self, batch_file: PathLike | None, keys: Json) -> Submission:
        return Submission(self._connection, draft.compose(batch_file, keys, self._file_params))

    def _file_params(self, app: str) -> list[str]:
        try:
            return [param["name"] for param in self.app(app)["params"] if param["type"] == "file"]
        except BatchyardError as error:
            if error.status == 404:  # The preview says so better, with the likely name.
                return []
            raise
