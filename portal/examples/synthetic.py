"""Made-up DNA, so that the demo has something to measure. It is from no organism."""

import random


def fasta(sequences: int, seed: int = 0) -> str:
    """Sequences that differ in length and GC content. The same seed gives the same text."""
    generator = random.Random(seed)
    lines = []
    for number in range(1, sequences + 1):
        gc, length = generator.uniform(0.3, 0.7), generator.randint(300, 3000)
        bases = "".join(generator.choices("GCAT", [gc, gc, 1 - gc, 1 - gc], k=length))
        lines.append(f">synthetic-{number} random bases, drawn with GC {gc:.2f}")
        lines += [bases[start : start + 70] for start in range(0, length, 70)]
    return "\n".join(lines) + "\n"
