import random
import re
from itertools import combinations

import pytest

from portal.charts import pipelines
from portal.charts.pipelines import Drawing


def chain(count):
    return tuple((number, number + 1) for number in range(count - 1))


def tangle(count, edges, seed):
    draw = random.Random(seed)
    targets = [*range(1, count), *(draw.randrange(1, count) for _ in range(edges - count + 1))]
    return tuple((draw.randrange(max(target - 12, 0), target), target) for target in targets)


GRAPHS = {
    "one stage": (1, ()),
    "two edges between two stages": (2, ((0, 1), (0, 1))),
    "a fan": (30, (*((0, n) for n in range(1, 29)), *((n, 29) for n in range(1, 29)))),
    "a late source, and edges that skip": (6, (*chain(4), (0, 3), (0, 5), (3, 5), (4, 5))),
    "the most that is allowed": (100, tangle(100, 300, seed=0)),
    **{f"tangle {seed}": (12, tangle(12, 20, seed)) for seed in range(3)},
}


def overlap(a, b):
    across = a.x < b.x + b.width and b.x < a.x + a.width
    return across and a.y < b.y + b.height and b.y < a.y + a.height


@pytest.mark.parametrize("down", [False, True])
@pytest.mark.parametrize("graph", GRAPHS)
def test_nothing_covers_anything_else_or_leaves_the_sheet(graph, down):
    count, pairs = GRAPHS[graph]

    drawing = Drawing(count, pairs, down=down, rtl=False)

    boxes = drawing.boxes
    shapes = [*boxes, *(arrow.label for arrow in drawing.arrows)]
    assert not [(a, b) for a, b in combinations(shapes, 2) if overlap(a, b)]
    assert all(0 <= each.x <= drawing.width - each.width for each in shapes)
    assert all(0 <= each.y <= drawing.height - each.height for each in shapes)
    starts = [box.y if down else box.x for box in boxes]
    assert all(starts[source] < starts[target] for source, target in pairs)


def test_an_edge_that_skips_layers_passes_beside_their_stages():
    drawing = Drawing(5, (*chain(5), (0, 4)), down=False, rtl=False)

    lane = re.search(r" (\d+),(\d+)L(\d+),\2C", drawing.arrows[-1].path)
    start, level, end = map(int, lane.groups())

    for box in drawing.boxes[1:4]:
        assert start <= box.x <= end - box.width
        assert not box.y <= level <= box.y + box.height


def test_edges_that_need_not_cross_do_not():
    boxes = Drawing(4, ((0, 3), (1, 2)), down=False, rtl=False).boxes

    assert (boxes[0].y, boxes[1].y) == (boxes[3].y, boxes[2].y)


def test_items_flow_in_the_direction_of_reading():
    first, second = pipelines.for_page(2, chain(2), rtl=True).boxes

    assert second.x == 0 < first.x


def test_a_long_chain_goes_down_the_page_and_a_wide_fan_is_spared_a_phone():
    assert not pipelines.for_page(5, chain(5), rtl=False).down
    assert pipelines.for_page(6, chain(6), rtl=False).down
    assert pipelines.for_phone(4, chain(4), rtl=False).down
    assert pipelines.for_phone(*GRAPHS["a fan"], rtl=False) is None
    assert pipelines.for_page(*GRAPHS["a fan"], rtl=False).is_crowded
