"""How a pipeline is flowing, for ``batchyard status`` and ``batchyard wait``."""

import time
from collections.abc import Iterator
from contextlib import suppress

from batchyard.cli.text import clean, count, moment, shorten, span, table
from batchyard.sdk import Batch, BatchyardError
from batchyard.sdk.connection import Json
from batchyard.units import format_size

LOOK_SECONDS = 5
_STATES = {"placing": "waiting for hosts", "gathering": "starting"}
_MARK = "<- bottleneck"


def details(batch: Batch) -> Iterator[str]:
    if not batch.data.get("is_pipeline"):
        return
    pipeline = batch.pipeline()
    bottleneck = pipeline["bottleneck"] or {}
    state = _STATES.get(pipeline["state"], clean(pipeline["state"]))
    facts = {
        "pipeline": state + ", and closing" * pipeline["closing"],
        "throughput": _throughput(pipeline),
        "last save": _last_save(pipeline),
        "bottleneck": clean(bottleneck.get("advice")),
    }
    yield from (f"  {label:<10} {value}" for label, value in facts.items() if value)
    yield ""
    yield from _stages(pipeline["stages"], None if bottleneck.get("edge") else bottleneck)
    if pipeline["edges"]:
        yield ""
        yield from _edges(pipeline["edges"], bottleneck.get("edge"))


class News:
    """For someone who waits: each run's hosts, each bottleneck that it meets, and each save."""

    def __init__(self) -> None:
        self._next_look = 0.0
        self._told: set[object] = set()

    def of(self, batch: Batch) -> Iterator[str]:
        if not batch.data.get("is_pipeline") or time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + LOOK_SECONDS
        with suppress(BatchyardError):  # Waiting outlasts an outage, and tells of it.
            for topic, line in _topics(batch.pipeline()):
                if topic not in self._told:
                    self._told.add(topic)
                    yield line


def _topics(pipeline: Json) -> Iterator[tuple[object, str]]:
    if pipeline["state"] != "flowing":
        return
    run, bottleneck = pipeline["run"], pipeline["bottleneck"]
    yield ("run", run), f"It is flowing{' again' * (run > 1)}: {_placement(pipeline)}."
    if bottleneck and pipeline["measured_rate"]:
        topic = (run, bottleneck["limit"], bottleneck["stage"])
        yield topic, f"{_throughput(pipeline)}. {clean(bottleneck['advice'])}"
    if saves := pipeline["saves"]:
        yield ("save", saves), f"Saved the results of {count(pipeline['saved_items'], 'item')}."


def _throughput(pipeline: Json) -> str:
    rates = {word: pipeline[f"{word}_rate"] for word in ("measured", "predicted")}
    return ", ".join(f"{_figure(r)} items/s {word}" for word, r in rates.items() if r is not None)


def _placement(pipeline: Json) -> str:
    places = (f"{clean(stage['name'])} on {clean(stage['host'])}" for stage in pipeline["stages"])
    return shorten(", ".join(places), 300)


def _last_save(pipeline: Json) -> str:
    if pipeline["saved_at"]:
        return f"{moment(pipeline['saved_at'])}, after {count(pipeline['saved_items'], 'item')}"
    if pipeline["state"] == "ended":
        return ""
    every = pipeline["save_every"]
    return f"none yet; it saves every {span(every)}" if every else "it never saves"


def _stages(stages: list[Json], bottleneck: Json | None) -> Iterator[str]:
    rows = (
        (
            *(stage["name"], stage["state"], stage["host"], _figure(stage["rate"])),
            "" if stage["cores"] is None else f"{stage['cores']:.2f}",
            _MARK if bottleneck and bottleneck["stage"] == stage["name"] else "",
        )
        for stage in stages
    )
    return table(("STAGE", "STATE", "HOST", "ITEMS/S", "CPUS", ""), rows, empty="")


def _edges(edges: list[Json], slowest: Json | None) -> Iterator[str]:
    rows = (
        (
            *(edge["source"], edge["target"], _figure(edge["rate"])),
            "" if edge["rate"] is None else format_size(edge["bytes_per_second"]),
            _MARK if edge == slowest else "",
        )
        for edge in edges
    )
    return table(("FROM", "TO", "ITEMS/S", "BYTES/S", ""), rows, empty="")


def _figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
