# ruff: noqa: F821  Snakemake defines its own name.
from pathlib import Path

from adding import total

counts = [int(Path(name).read_text()) for name in snakemake.input.counts]
text = f"{snakemake.params.factor * total(counts)} {snakemake.config['title']}\n"
Path(snakemake.output.total).write_text(text)
