"""A made-up film: three discs cross a chequered floor, seen by a noisy camera.

A frame depends only on its number, so the source gives the same items in every run.
"""

import math
import operator
import random
from typing import NamedTuple

from pictures import Picture

WIDTH, HEIGHT = 320, 240

_FLOOR = bytes(110 + 30 * ((x // 20 + y // 20) % 2) for y in range(HEIGHT) for x in range(WIDTH))
_NOISE = bytes(n % 64 for n in range(256))  # Too much for a threshold without a blur.


class Disc(NamedTuple):
    x: int
    y: int
    radius: int
    shade: int


def discs(frame: int) -> list[Disc]:
    """From the top down. Each has a lane of its own, so they never touch."""
    found = []
    for lane, (speed, radius, shade) in enumerate([(29, 8, 20), (23, 12, 30), (37, 15, 10)]):
        way = WIDTH - 2 * 20
        x = 20 + abs((frame * speed + 90 * lane) % (2 * way) - way)
        y = 40 + 80 * lane + round(18 * math.sin(x / 30 + lane))
        found.append(Disc(x, y, radius, shade))
    return found


def frame(number: int) -> Picture:
    pixels = bytearray(_FLOOR)
    for x, y, radius, shade in discs(number):
        for down in range(-radius, radius + 1):
            half, middle = math.isqrt(radius**2 - down**2), (y + down) * WIDTH + x
            pixels[middle - half : middle + half + 1] = [shade] * (2 * half + 1)
    noise = random.Random(number).randbytes(len(pixels)).translate(_NOISE)
    return Picture(WIDTH, bytes(map(operator.add, pixels, noise)))
