"""How a batch's big files have passed from host to host, for ``batchyard status``."""

from collections.abc import Iterator

from batchyard.cli.text import clean, count, shorten, span
from batchyard.sdk import Batch
from batchyard.sdk.connection import Json
from batchyard.units import format_size

_MOST_NAMED = 10
_WITHOUT_IT = {"failed": "Failed on", "lost": "Hosts lost meanwhile:", "unheard": "No word from"}


def details(batch: Batch) -> Iterator[str]:
    for file in batch.relays():
        yield from journey(file)


def journey(file: Json) -> Iterator[str]:
    size = "" if file["size"] is None else f" ({format_size(file['size'])})"
    hosts = f"{file['arrived']:,} of {count(file['hosts'], 'host')}"
    took = "" if file["seconds"] is None else f" within {span(file['seconds'])}"
    yield f"{clean(file['name'])}{size} has reached {hosts}{took}."
    if took:
        server, peers = format_size(file["from_server"]), format_size(file["from_peers"])
        yield f"  The server sent {server}, and hosts {peers}."
    yield from (f"  {clean(each['reason'])}" for each in file["setbacks"][:_MOST_NAMED])
    if more := file["setbacks"][_MOST_NAMED:]:
        yield f"  And {len(more):,} more."
    arrived = {copy["host"] for copy in file["copies"] if copy["state"] == "arrived"}
    for state, label in _WITHOUT_IT.items():
        hosts_in_state = (copy["host"] for copy in file["copies"] if copy["state"] == state)
        if names := [name for name in dict.fromkeys(hosts_in_state) if name not in arrived]:
            yield f"  {label} {shorten(clean(', '.join(names)), 300)}."
