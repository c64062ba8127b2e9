"""A graph as the keys that would submit it again."""

from typing import Any

from batchyard.wire import Framing
from scheduler.pipelines.graph import Edge, Graph, Stage
from scheduler.pipelines.keys import NEVER, StageKeys

Keys = dict[str, Any]


def as_keys(graph: Graph) -> Keys:
    return {
        "save_every": graph.save_every or NEVER,
        "stages": {stage.name: _stage(stage) for stage in graph.stages},
        "edges": [_edge(edge, graph) for edge in graph.edges],
    }


def _stage(stage: Stage) -> Keys:
    keys = {
        "command": stage.command,
        "outputs": stage.outputs,
        "items": stage.item_bytes or (stage.framing != Framing.LINES and stage.framing.value),
        "deal": stage.deals,
        "live": stage.live,
        "host": stage.host,
        "beside": stage.beside,
        "require": stage.requirement,
    }
    columns = {field.source or key: key for key, field in StageKeys._declared_fields.items()}
    needs = {columns[column]: value for column, value in stage.needs.items()}
    return _given(keys) | needs | ({} if stage.work is None else {"work": stage.work})


def _edge(edge: Edge, graph: Graph) -> Keys:
    ends = {"from": graph.stages[edge.source].name, "to": graph.stages[edge.target].name}
    return ends | _given(
        {"from_pipe": edge.source_pipe, "to_pipe": edge.target_pipe, "size": edge.size}
    )


def _given(keys: Keys) -> Keys:
    return {key: value for key, value in keys.items() if value}
