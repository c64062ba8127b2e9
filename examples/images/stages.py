"""The four stages. They know nothing of Batchyard, and run just as well in a shell:

    python3 stages.py read 300 | python3 stages.py filter | python3 stages.py detect \\
        | python3 stages.py record

A save starts every stage but the source again, so each item carries all that is needed for it.
"""

import csv
import json
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import scene
import vision
from pictures import Picture, as_png, read_pgm

SAMPLES = 9  # The frames that the background is made from.


def give(name: str, *pictures: Picture) -> None:
    """A "sized" item: its length, a line of JSON, and pictures of one size."""
    header = json.dumps([name, pictures[0].width, pictures[0].height]).encode()
    item = header + b"\n" + b"".join(picture.pixels for picture in pictures)
    sys.stdout.buffer.write(len(item).to_bytes(4, "big") + item)
    sys.stdout.buffer.flush()


def take() -> Iterator[tuple[str, list[Picture]]]:
    while length := sys.stdin.buffer.read(4):
        header, _, pixels = sys.stdin.buffer.read(int.from_bytes(length, "big")).partition(b"\n")
        name, width, height = json.loads(header)
        size = width * height
        yield name, [Picture(width, pixels[at : at + size]) for at in range(0, len(pixels), size)]


def files_in(folder: Path) -> list[Path]:
    """In the order of their numbers, so 9.pgm comes before 10.pgm."""
    paths = [path for path in folder.glob("[!.]*") if path.suffix.lower() == ".pgm"]
    if not paths:
        raise ValueError(f"“{folder}” is neither a number of frames nor a folder with .pgm files.")
    return sorted(paths, key=lambda p: (re.sub(r"\d+", lambda n: n[0].zfill(20), p.name), p.name))


def film(source: str) -> tuple[list[str], Callable[[str], Picture], list[str]]:
    """The frames' names, how to get one, and those to make the background from."""
    if source.isdecimal():
        names = [str(number) for number in range(int(source))]
        return names, lambda name: scene.frame(int(name)), [str(n) for n in range(SAMPLES)]
    names = [path.name for path in files_in(Path(source))]
    first = read_pgm(Path(source, names[0]))

    def load(name: str) -> Picture:
        frame = read_pgm(Path(source, name))
        if (frame.width, frame.height) != (first.width, first.height):
            raise ValueError(f"{name} and {names[0]} differ in size. Scale all frames alike.")
        return frame

    return names, load, names[:: max(len(names) // SAMPLES, 1)]


def read(source: str) -> None:
    names, load, samples = film(source)
    empty = vision.background([load(name) for name in samples])
    for name in names:
        give(name, load(name), empty)


def filter_frames() -> None:
    for name, (frame, empty) in take():
        give(name, vision.changes(frame, empty))


def detect() -> None:
    for name, (mask,) in take():
        print(json.dumps([name, mask.width, mask.height, vision.blobs(mask)]), flush=True)


def record() -> None:
    """A row for each object, and a picture with a dot wherever one has been."""
    width, tracks = 1, bytearray()
    with Path("objects.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["frame", *vision.Blob._fields])
        for name, width, height, blobs in map(json.loads, sys.stdin):
            tracks = tracks or bytearray(width * height)
            for x, y, area in blobs:
                table.writerow([name, x, y, area])
                tracks[round(y) * width + round(x)] = 255
    # A declared output must exist, even if no frame came between two saves.
    Path("tracks.png").write_bytes(as_png(Picture(width, bytes(tracks or [0]))))


def main() -> None:
    match sys.argv[1:]:
        case ["read", source]:
            read(source)
        case ["filter"]:
            filter_frames()
        case ["detect"]:
            detect()
        case ["record"]:
            record()
        case _:
            sys.exit("Usage: python3 stages.py read NUMBER|FOLDER, or filter, detect or record")


if __name__ == "__main__":
    try:
        main()
    except ValueError as error:
        sys.exit(str(error))
