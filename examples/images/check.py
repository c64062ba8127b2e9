"""Compare every objects.csv under a folder with where the made-up film's discs really were."""

import argparse
import csv
import math
import sys
from collections import defaultdict
from pathlib import Path

import scene

TOLERANCE = 1.5  # Pixels.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("frames", type=int, nargs="?", default=300)
    arguments = parser.parse_args()

    found = defaultdict(list)
    if not (tables := list(arguments.folder.rglob("objects.csv"))):
        sys.exit(f"There is no objects.csv under {arguments.folder}. Fetch the results first.")
    for table in tables:
        for row in csv.DictReader(table.read_text(encoding="utf-8").splitlines()):
            found[row["frame"]].append((float(row["y"]), float(row["x"])))

    objects = 0
    for frame in range(arguments.frames):
        seen, truth = sorted(found.pop(str(frame), [])), [(d.y, d.x) for d in scene.discs(frame)]
        if len(seen) != len(truth) or max(map(math.dist, seen, truth)) > TOLERANCE:
            sys.exit(f"Frame {frame} has objects at (y, x) = {truth}, but the results say {seen}.")
        objects += len(seen)
    if found:
        sys.exit(f"The results have {len(found)} more frames. Give the right number of frames.")
    print(f"All {objects} objects of {arguments.frames} frames are there, each once and in place.")


if __name__ == "__main__":
    main()
