"""A batch's chain, and what to do about a step that cannot go on."""

from collections.abc import Iterator

from batchyard.cli import printers
from batchyard.cli.text import clean, clean_lines, table
from batchyard.sdk.connection import Json


def chain(data: Json) -> Iterator[str]:
    rows = [
        (
            link["id"],
            _name(link),
            f"{link['follows']} {link['earlier']}" if link["follows"] else "",
            link["state"],
            printers.tally(link["jobs"]) if link["jobs"] else "",
        )
        for link in data.get("chain") or ()
    ]
    if rows:
        yield ""
        yield from table(("STEP", "NAME", "FOLLOWS", "STATE", "JOBS"), rows, empty="")
    if data.get("stalled"):
        yield ""
        yield from _ways_on(data)


def stalled(data: Json) -> Iterator[str]:
    yield f"Batch {printers.title(data)} cannot go on. {clean_lines(data['reason'])}"
    yield from chain(data)


def _ways_on(data: Json) -> Iterator[str]:
    id = clean(data["id"])
    before = [link for link in data["chain"] if link["id"] < data["id"] and link["jobs"]]
    for link in before:
        if link["state"] == "paused":
            yield f"See what it needs:          batchyard status {clean(link['id'])}"
        elif link["jobs"]["failed"] and link["state"] != "cancelled":
            yield f"Run the failed jobs again:  batchyard retry {clean(link['id'])}"
    yield f"Go on with what succeeded:  batchyard proceed {id}"
    yield f"Or give it up:              batchyard cancel {id}"


def dependants(data: Json) -> str:
    """What deleting the batch does to its steps, if it has any that need it."""
    later = (link for link in data.get("chain") or () if link["earlier"] == data["id"])
    if not (names := [f"{link['id']} ({_name(link)})" for link in later if link["depends"]]):
        return ""
    return (
        f"\nThese steps depend on it: {clean(', '.join(names))}. Each keeps, and is charged for, "
        "the results that it still needs. It gets no further ones."
    )


def _name(link: Json) -> str:
    if link["name"] is not None:
        return str(link["name"])
    return f"a batch of {link['owner']}" if link["owner"] else "deleted, or not shared with you"
