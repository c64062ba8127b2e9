"""The job: ``stats.py FASTA TABLE`` writes a row of statistics for each sequence."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

COLUMNS = ["id", "length", "gc_percent", "gc_skew", "unknown", "longest_run"]


def records(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each sequence's id, which is its header's first word, and its letters in upper case."""
    name, letters = None, []
    for line in lines:
        if line.startswith(">"):
            if name is not None:
                yield name, "".join(letters)
            name, letters = "".join(line[1:].split()[:1]), []
        else:
            letters.append(line.strip().upper())
    if name is not None:
        yield name, "".join(letters)


def measure(sequence: str) -> dict[str, object]:
    """GC content is among the bases known to be strong (G, C, S) or weak (A, T, U, W)."""
    sequence = re.sub(r"[-.]", "", sequence)  # An alignment's gaps are not bases.
    count = Counter(sequence)
    strong, weak = sum(count[base] for base in "GCS"), sum(count[base] for base in "ATUW")
    g, c = count["G"], count["C"]
    runs = re.finditer("A+|C+|G+|T+|U+", sequence)
    return {
        "length": len(sequence),
        "gc_percent": f"{100 * strong / (strong + weak):.2f}" if strong + weak else "",
        "gc_skew": f"{(g - c) / (g + c):.4f}" if g + c else "",
        "unknown": count["N"],
        "longest_run": max((run.end() - run.start() for run in runs), default=0),
    }


def main(source: str, target: str) -> None:
    with Path(source).open(encoding="utf-8") as fasta, Path(target).open("wb") as table:
        table.write(_line(COLUMNS))
        for name, sequence in records(fasta):
            row = {"id": name, **measure(sequence)}
            table.write(_line(row[column] for column in COLUMNS))


def _line(cells: Iterable[object]) -> bytes:
    return ("\t".join(map(str, cells)) + "\n").encode()


if __name__ == "__main__":
    main(*sys.argv[1:])
