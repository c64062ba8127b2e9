"""On the server: split one FASTA file into jobs, and merge their tables again."""

import gzip
import io
import re
import shutil
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import BinaryIO

from batchyard.hooks import Batch, Package, Reject

NOT_A_BASE = re.compile(r"[^ACGTURYSWKMBDHVNacgturyswkmbdhvn.-]")  # IUPAC's codes, and gaps.


def prepare_batch(batch: Batch) -> dict[str, int]:
    source, totals = batch.files["fasta"], Counter[str]()
    size = source.stat().st_size
    with source.open("rb") as raw:
        lines = _checked(_text_lines(raw), totals)
        for part, its_lines in groupby(lines, lambda _: _part_for(totals["sequences"], batch)):
            path = batch.workdir / part
            with path.open("w", encoding="utf-8") as file:
                file.writelines(f"{line}\n" for line in its_lines)
            batch.add_job(part, files={"part.fasta": path})
            batch.progress(raw.tell() / size, f"{totals['sequences']:,} sequences read")
    if not totals["bases"]:
        raise Reject("The file holds no sequences.")
    return {"sequences": totals["sequences"], "bases": totals["bases"], "jobs": len(batch.jobs)}


def _part_for(sequence_number: int, batch: Batch) -> str:
    return f"part-{(sequence_number - 1) // batch.params['per_job'] + 1:04}"


def _text_lines(raw: BinaryIO) -> Iterator[str]:
    """Lines with any ending, of a file that is gzipped or not, whatever its name says."""
    gzipped = raw.read(2) == b"\x1f\x8b"
    raw.seek(0)
    content = gzip.GzipFile(fileobj=raw) if gzipped else raw
    text = io.TextIOWrapper(content, "utf-8-sig", errors="replace")
    try:
        yield from map(str.strip, text)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise Reject("The gzip file is damaged or cut short. Upload it again.") from None
    text.detach()  # Leave `raw` open: the caller still asks how far it is.


def _checked(lines: Iterator[str], totals: Counter[str]) -> Iterator[str]:
    """Headers and bases, counted into ``totals`` as they pass. Blanks and comments are dropped."""
    for number, line in enumerate(lines, 1):
        if line.startswith(">"):
            totals["sequences"] += 1
            yield line
        elif line and not line.startswith(";"):
            if not totals["sequences"]:
                raise Reject(f"This is not a FASTA file: line {number} should start with “>”.")
            bases = "".join(line.split())
            if stray := NOT_A_BASE.search(bases):
                raise Reject(f"Line {number} has {stray[0]!r}, which is not a DNA or RNA base.")
            totals["bases"] += len(bases) - bases.count("-") - bases.count(".")
            yield bases


def prepare_outputs(package: Package) -> None:
    merged = package.workdir / "stats.tsv"
    with merged.open("wb") as target:
        for result in package.results:
            with result.files["stats.tsv"].open("rb") as table:
                header = table.readline()
                if not target.tell():
                    target.write(header)
                shutil.copyfileobj(table, target)
            result.omit("stats.tsv")
    package.add_file("stats.tsv", merged)
