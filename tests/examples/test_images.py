import shlex
import subprocess
import sys
import tomllib
import zlib
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "examples" / "images"
PYTHON = f"{shlex.quote(sys.executable)} -S"  # Only the standard library can be imported.


def shell(line, folder):
    command = ["bash", "-o", "pipefail", "-c", line]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def piped(folder, frames):
    """The commands of pipeline.toml, with only the files that it names."""
    pipeline = tomllib.loads((FOLDER / "pipeline.toml").read_text())
    for name in pipeline["files"]:
        (folder / name).write_bytes((FOLDER / name).read_bytes())
    line = " | ".join(stage["command"] for stage in pipeline["stages"].values())
    return shell(line.format(frames=frames).replace("python3", PYTHON), folder)


def test_made_up_discs_are_found_and_a_lost_repeated_or_misplaced_one_is_noticed(tmp_path):
    def check(rows):
        table.write_text("".join(rows))
        return shell(f"{PYTHON} {shlex.quote(str(FOLDER / 'check.py'))} . 5", tmp_path)

    assert piped(tmp_path, 5).returncode == 0
    table = tmp_path / "objects.csv"
    rows = table.read_text().splitlines(keepends=True)

    assert check(rows).stdout.startswith("All 15 objects of 5 frames")
    for wrong in rows[:-1], [*rows, rows[-1]], [*rows[:-1], "4,1,1,700\n"]:
        assert check(wrong).stderr.startswith("Frame 4 has objects at")


def pgm(*marks, header=b"P5\n# From a camera\n30 20\n15\n"):
    pixels = bytearray(30 * 20)
    for x, y, width, height in marks:
        for row in range(y, y + height):
            pixels[30 * row + x : 30 * row + x + width] = [15] * width
    return header + pixels


def test_frames_of_a_folder_are_read_in_order_and_a_u_is_one_object(tmp_path):
    (clip := tmp_path / "clip").mkdir()
    (clip / "f9.PGM").write_bytes(pgm((3, 3, 2, 8), (11, 3, 2, 8), (3, 11, 10, 2)))
    (clip / "f10.pgm").write_bytes(pgm((20, 10, 5, 5)))
    (clip / "f11.pgm").write_bytes(pgm())
    (clip / "._f9.pgm").write_bytes(b"what a Mac leaves")

    assert piped(tmp_path, "clip").returncode == 0

    rows = [row.split(",") for row in (tmp_path / "objects.csv").read_text().split()[1:]]
    assert [row[:2] for row in rows] == [["f9.PGM", "7.5"], ["f10.pgm", "22.0"]]
    lines = zlib.decompress((tmp_path / "tracks.png").read_bytes().partition(b"IDAT")[2][:-16])
    assert (len(lines), lines.count(255), lines[12 * 31 + 1 + 22]) == (20 * 31, 2, 255)


@pytest.mark.parametrize(
    ("second", "said"),
    [
        (pgm()[:-1], "2.pgm is cut short"),
        (pgm(header=b"P5 30 10 65535 "), "2.pgm is not a binary PGM of 8 bits"),
        (pgm(header=b"P5 20 30 255 "), "2.pgm and 1.pgm differ in size"),
    ],
    ids=["short", "deep", "turned"],
)
def test_bad_frame_is_named(tmp_path, second, said):
    (tmp_path / "1.pgm").write_bytes(pgm())
    (tmp_path / "2.pgm").write_bytes(second)

    ended = shell(f"{PYTHON} {shlex.quote(str(FOLDER / 'stages.py'))} read .", tmp_path)

    assert ended.returncode == 1
    assert said in ended.stderr
