"""A pipeline's boxes and arrows, in the pixels of an SVG."""

from dataclasses import dataclass

from portal.charts.layers import Pair, arrange

BOX, LABEL = (152, 66), (100, 18)
"""Widths and heights. `pipeline.css` fits the text to them."""
PAGE, PHONE = (1220, 680), (400, 1600)
"""The largest drawings that can still be read when they shrink to fit."""
ARROW = 5


@dataclass(frozen=True)
class Rectangle:
    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True)
class Arrow:
    path: str
    label: Rectangle


class Drawing:
    """Items flow down it, or else across it in the direction in which its language is read."""

    def __init__(self, count: int, pairs: tuple[Pair, ...], *, down: bool, rtl: bool) -> None:
        self._pairs, self.down, self._rtl = pairs, down, rtl
        self._box = BOX[down]
        self._gap = 56 if down else 112
        self._layout = arrange(count, pairs, BOX[not down] + 12, LABEL[not down] + 6)
        length = self._start(max(self._layout.layers)) + self._box
        self.width, self.height = self._upright(length, self._layout.breadth)

    @property
    def is_crowded(self) -> bool:
        """Its layers are too broad for the page. One scrolls only in the direction of the flow."""
        return self.width > PAGE[0] if self.down else self.height > PAGE[1]

    @property
    def boxes(self) -> list[Rectangle]:
        stages = zip(self._layout.layers, self._layout.stages, strict=True)
        return [self._around(self._start(layer) + self._box / 2, at, BOX) for layer, at in stages]

    @property
    def arrows(self) -> list[Arrow]:
        edges = zip(self._pairs, self._layout.edges, strict=True)
        return [self._arrow(source, target, via) for (source, target), via in edges]

    def _arrow(self, source: int, target: int, via: float) -> Arrow:
        layers, places, gap, at = self._layout.layers, self._layout.stages, self._gap, self._at
        start, end = self._start(layers[source]) + self._box, self._start(layers[target])
        here, there, half = places[source], places[target], gap / 2
        if layers[target] == layers[source] + 1:
            label = start + half - ARROW / 2
            way = f"Q{at(start + gap / 3, here)} {at(label, via)}"
            way += f"Q{at(end - gap / 3, there)} {at(end - ARROW, there)}"
        else:
            label = start + gap + self._box / 2
            way = f"C{at(start + half, here)} {at(start + half, via)} {at(start + gap, via)}"
            way += f"L{at(end - gap, via)}"
            way += f"C{at(end - half, via)} {at(end - half, there)} {at(end - ARROW, there)}"
        barbs = [at(end - ARROW, there + side * ARROW) for side in (-1, 1)]
        head = f"L{at(end, there)}M{barbs[0]}L{at(end, there)}L{barbs[1]}"
        return Arrow(f"M{at(start, here)}{way}{head}", self._around(label, via, LABEL))

    def _start(self, layer: int) -> int:
        return layer * (self._box + self._gap)

    def _upright(self, along: float, place: float) -> tuple[int, int]:
        return (round(place), round(along)) if self.down else (round(along), round(place))

    def _point(self, along: float, place: float) -> tuple[int, int]:
        x, y = self._upright(along, place)
        return self.width - x if self._rtl else x, y

    def _at(self, along: float, place: float) -> str:
        return "{},{}".format(*self._point(along, place))

    def _around(self, along: float, place: float, size: tuple[int, int]) -> Rectangle:
        (x, y), (width, height) = self._point(along, place), size
        return Rectangle(x - width // 2, y - height // 2, width, height)


def for_page(count: int, pairs: tuple[Pair, ...], *, rtl: bool) -> Drawing:
    """Across if the page has room for that, or else whichever is narrower."""
    across = Drawing(count, pairs, down=False, rtl=rtl)
    if across.width <= PAGE[0]:
        return across
    return min(across, Drawing(count, pairs, down=True, rtl=rtl), key=lambda each: each.width)


def for_phone(count: int, pairs: tuple[Pair, ...], *, rtl: bool) -> Drawing | None:
    down = Drawing(count, pairs, down=True, rtl=rtl)
    return down if down.width <= PHONE[0] and down.height <= PHONE[1] else None
