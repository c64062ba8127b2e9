"""From a pipeline's keys to its graph, which must be one that can run."""

import re
from collections.abc import Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import product
from typing import Any

from msgspec.structs import replace

from batchyard.names import folded
from batchyard.wire import Framing
from scheduler.cohorts.models import Cohort
from scheduler.errors import FaultList, Refusal, suggestion
from scheduler.phrases import gettext as _
from scheduler.phrases import storable
from scheduler.pipelines import ports
from scheduler.pipelines.graph import SAVE_EVERY_SECONDS, Edge, Graph, Stage

Keys = Mapping[str, Any]

_PLAIN_NAME = re.compile(r"\w([\w .-]{0,48}\w)?")
_PART_NAME = re.compile(r"(.+)-\d{6,}")


def graph_of(spec: Keys) -> Graph:
    """``spec`` has the checked values of `PipelineKeys`. Each round of checks needs the last."""
    _refuse(_bad_names(spec["stages"]))
    with FaultList() as faults:
        numbering = _Numbering(spec["stages"], faults)
        stages = [_stage(name, given, numbering) for name, given in spec["stages"].items()]
        edges = [edge for given in spec.get("edges", []) for edge in _edges(given, numbering)]
    graph = _in_order(Graph(stages, edges))
    _refuse(fault for check in _CHECKS for fault in check(graph))
    return replace(graph, save_every=_save_every(graph, spec.get("save_every")))


def _refuse(found: Iterable[Refusal]) -> None:
    with FaultList() as faults:
        for fault in found:
            faults.add(fault)


def _bad_names(names: Iterable[str]) -> Iterator[Refusal]:
    known = {folded(name): name for name in names}
    for name in names:
        part = _PART_NAME.fullmatch(folded(name[:100]))
        if not _PLAIN_NAME.fullmatch(name):
            text = _("“%(stage)s” cannot name a stage. Use up to 50 letters, digits, “-” and “_”.")
            yield Refusal("bad_name", text, field="stages", stage=storable(name, 100))
        elif (twin := known[folded(name)]) != name:
            text = _("The stages “%(stage)s” and “%(other)s” differ only in case. Rename one.")
            yield Refusal("duplicate_name", text, field="stages", stage=name, other=twin)
        elif part and (other := known.get(part[1])):
            text = _("“%(stage)s” is what saved results of “%(other)s” are called. Rename it.")
            yield Refusal("duplicate_name", text, field="stages", stage=name, other=other)


class _Numbering:
    """Finds stages by name, in any letter case. A name that none has becomes a fault."""

    def __init__(self, names: Iterable[str], faults: FaultList) -> None:
        self.names, self._faults = list(names), faults
        self._numbers = {folded(name): number for number, name in enumerate(self.names)}

    def find(self, typed: list[str], text: str, field: str, **values: str) -> list[int]:
        for name in typed:
            if folded(name) not in self._numbers:
                values |= {"name": name, "hint": suggestion(name, self.names)}
                self._faults.add(Refusal("unknown_stage", text, field=field, **values))
        return [self._numbers[name] for name in map(folded, typed) if name in self._numbers]


def _stage(name: str, given: Keys, numbering: _Numbering) -> Stage:
    text = _("“%(stage)s” is to be beside “%(name)s”, but there is no such stage. %(hint)s")
    found = numbering.find(given.get("beside", []), text, f"stages.{name}.beside", stage=name)
    beside = dict.fromkeys(numbering.names[number] for number in found)
    framing, item_bytes = given.get("items", (Framing.LINES, 0))
    return Stage(
        name=name,
        command=given["command"],
        outputs=[output.removeprefix("./") for output in given.get("outputs", [])],
        needs={column: given[column] for column in Cohort.NEEDS if column in given},
        requirement=given.get("requirement", ""),
        host=given.get("host", ""),
        beside=[other for other in beside if other != name],
        work=given.get("work"),
        framing=framing,
        item_bytes=item_bytes,
        deals=given.get("deal", False),
        live=given.get("live", False),
    )


def _edges(given: Keys, numbering: _Numbering) -> list[Edge]:
    comes = _("An edge comes from “%(name)s”, but there is no such stage. %(hint)s")
    goes = _("An edge goes to “%(name)s”, but there is no such stage. %(hint)s")
    sources = numbering.find(given["from"], comes, "edges")
    targets = numbering.find(given["to"], goes, "edges")
    pipes = [given.get(key, "").removeprefix("./") for key in ("from_pipe", "to_pipe")]
    return [
        Edge(source, target, pipes[0], pipes[1], given.get("size"))
        for source, target in product(sources, targets)
    ]


def _in_order(graph: Graph) -> Graph:
    """With every edge leading to a later stage, and otherwise as it was written."""
    sorter = TopologicalSorter[int]({number: [] for number in range(len(graph.stages))})
    for edge in graph.edges:
        sorter.add(edge.target, edge.source)
    try:
        sorter.prepare()
    except CycleError as error:
        text = _("The edges make a cycle: %(stages)s. Items flow one way, so remove one of them.")
        names = " → ".join(graph.stages[number].name for number in error.args[1])
        raise Refusal("cycle", text, field="edges", stages=names) from None
    order: list[int] = []
    ready: list[int] = []
    while ready := sorted([*ready, *sorter.get_ready()]):
        order.append(ready.pop(0))
        sorter.done(order[-1])
    return Graph(
        [graph.stages[number] for number in order],
        [
            replace(e, source=order.index(e.source), target=order.index(e.target))
            for e in graph.edges
        ],
    )


def _unconnected(graph: Graph) -> Iterator[Refusal]:
    text = _(
        "No edge comes from the stage “%(stage)s” or goes to it. "
        "Join it to another under [[edges]], with “from” and “to”, or leave it out."
    )
    connected = {end for edge in graph.edges for end in (edge.source, edge.target)}
    for number, stage in enumerate(graph.stages):
        if number not in connected:
            yield Refusal("unconnected_stage", text, field="edges", stage=stage.name)


def _repeated_edges(graph: Graph) -> Iterator[Refusal]:
    text = _("The edge from “%(stage)s” to “%(other)s” is given twice. Keep one.")
    seen = set()
    for edge in graph.edges:
        if (ends := replace(edge, size=None)) in seen:
            source, target = graph.stages[edge.source].name, graph.stages[edge.target].name
            yield Refusal("repeated_edge", text, field="edges", stage=source, other=target)
        seen.add(ends)


def _unlike_items(graph: Graph) -> Iterator[Refusal]:
    text = _(
        "“%(stage)s” would read one stream from “%(one)s” and “%(other)s”, whose items are of "
        "different kinds. Give both the same “items”, or give one edge a “to_pipe”."
    )
    firsts: dict[tuple[int, str], Stage] = {}
    for edge in graph.edges:
        source = graph.stages[edge.source]
        first = firsts.setdefault((edge.target, edge.target_pipe), source)
        if (first.framing, first.item_bytes) != (source.framing, source.item_bytes):
            names = {"stage": graph.stages[edge.target].name, "one": first.name}
            yield Refusal("unlike_items", text, field="edges", other=source.name, **names)


def _bad_pipes(graph: Graph) -> Iterator[Refusal]:
    for number, stage in enumerate(graph.stages):
        read, written = pipes_of(graph, number)
        for pipe in sorted(read | written):
            if not _PLAIN_NAME.fullmatch(pipe):
                text = _(
                    "“%(pipe)s” cannot name a pipe of “%(stage)s”. "
                    "Use up to 50 letters, digits, “-” and “_”, with no folder."
                )
                yield Refusal("bad_name", text, field="edges", stage=stage.name, pipe=pipe)
            elif pipe in read & written:
                text = _("“%(stage)s” would both read and write the pipe “%(pipe)s”. Rename one.")
                yield Refusal("duplicate_name", text, field="edges", stage=stage.name, pipe=pipe)


def pipes_of(graph: Graph, stage: int) -> tuple[set[str], set[str]]:
    """The named pipes that a stage reads, and those that it writes."""
    read = {edge.target_pipe for edge in graph.edges if edge.target == stage}
    written = {edge.source_pipe for edge in graph.edges if edge.source == stage}
    return read - {""}, written - {""}


def _parted_by_pins(graph: Graph) -> Iterator[Refusal]:
    text = _(
        "“%(stage)s” and “%(other)s” must share a host because of “beside”, but are pinned to "
        "%(host)s and %(other_host)s. Remove a “host” or a “beside”."
    )
    by_name = {stage.name: stage for stage in graph.stages}
    pairs = [(stage.name, other) for stage in graph.stages for other in stage.beside]
    for group in groups(list(by_name), pairs):
        pinned = [by_name[name] for name in group if by_name[name].host]
        if other := next((s for s in pinned if s.host != pinned[0].host), None):
            names = {"stage": pinned[0].name, "other": other.name}
            hosts = {"host": pinned[0].host, "other_host": other.host}
            yield Refusal("conflicting_hosts", text, field="stages", **names, **hosts)


def groups(names: list[str], pairs: Iterable[tuple[str, str]]) -> list[list[str]]:
    """The names that pairs join, directly or through others, in their own order."""
    leaders = {name: name for name in names}
    for one, other in pairs:
        if (new := leaders[one]) != (old := leaders[other]):
            leaders |= {name: new for name in names if leaders[name] == old}
    return [[n for n in names if leaders[n] == each] for each in dict.fromkeys(leaders.values())]


def _live_but_fed(graph: Graph) -> Iterator[Refusal]:
    text = _("Only a source can be live, and an edge goes to “%(stage)s”. Leave “live” out there.")
    for number in sorted({edge.target for edge in graph.edges}):
        if (stage := graph.stages[number]).live:
            yield Refusal("invalid", text, field=f"stages.{stage.name}.live", stage=stage.name)


_CHECKS = (_unconnected, _repeated_edges, _unlike_items, _bad_pipes, _parted_by_pins, _live_but_fed)


def joining_stage(graph: Graph) -> Stage | None:
    """One whose streams begin apart. Each stream of a source is cut wherever it happens to be."""
    origins: list[set[tuple[int, str]]] = []
    for number, stage in enumerate(graph.stages):
        inlets = [
            {each for e in edges for each in origins[e.source] or [(e.source, e.source_pipe)]}
            for edges in ([graph.edges[n] for n in p.edges] for p in ports.inlets(graph, number))
        ]
        if any(inlet != inlets[0] for inlet in inlets):
            return stage
        origins.append(inlets[0] if inlets else set())
    return None


def _save_every(graph: Graph, given: int | None) -> int:
    joining = joining_stage(graph)
    live = next((stage for stage in graph.stages if stage.live), None)
    if joining and (given or live):
        text = _(
            "“%(stage)s” reads separate streams that begin apart. A save would put them out "
            "of step, so this pipeline can have no “save_every” and no live source. "
            "Leave those out, or merge the streams into one."
        )
        raise Refusal("invalid", text, field="save_every", stage=joining.name)
    if live and given == 0:
        text = _(
            "The items of the live source “%(stage)s” are kept on its host until they are saved. "
            "Give “save_every” a time, such as 10m."
        )
        raise Refusal("invalid", text, field="save_every", stage=live.name)
    return 0 if joining else SAVE_EVERY_SECONDS if given is None else given
