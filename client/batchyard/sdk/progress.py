"""Progress bars and passing remarks. Both go to standard error, bars only on a terminal."""

import sys
from typing import Any

from tqdm import tqdm


def bar(label: str, total: int | None, unit: str = "B") -> "tqdm[Any]":
    return tqdm(
        desc=label,
        total=total,
        unit=unit,
        unit_scale=unit == "B",
        file=sys.stderr,
        disable=None,  # unless it is a terminal
        delay=0.3,  # quick work needs no bar
        miniters=0,
        leave=False,
        dynamic_ncols=True,
    )


def move(shown: "tqdm[Any]", position: int) -> None:
    shown.update(position - shown.n)


def note(text: str) -> None:
    """Say something without tearing a bar."""
    tqdm.write(text, file=sys.stderr)
