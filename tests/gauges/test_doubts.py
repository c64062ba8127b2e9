import pytest

from batchyard.stages import Flow, Meter
from scheduler.pipelines.doubts import slow_links
from scheduler.pipelines.graph import Edge, Graph, Stage

GRAPH = Graph([Stage(name, ["cat"]) for name in "abc"], [Edge(0, 1), Edge(1, 2)])


@pytest.mark.parametrize(
    ("placed", "predicted", "blocked", "doubted"),
    [
        ((7, 8, 9), 30, 9, {(8, 9)}),
        ((7, 8, 9), 3.5, 9, set()),  # The link is the limit, as was known.
        ((7, 8, 9), 30, 0, set()),  # The second stage takes its time.
        ((7, 8, 8), 30, 9, set()),
    ],
)
def test_link_is_doubted_when_both_its_ends_wait(placed, predicted, blocked, doubted):
    recent = [
        Meter(10, blocked_seconds=9, given=[Flow(0, 30, 3000)]),
        Meter(10, blocked_seconds=blocked),
        Meter(10, starved_seconds=9),
    ]

    assert slow_links(GRAPH, placed, recent, predicted) == doubted
