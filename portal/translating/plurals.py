"""How a language counts."""

import gettext
from functools import cache


class Plurals:
    """The rule of a ``Plural-Forms`` header."""

    def __init__(self, header: str) -> None:
        size, rule = (part.partition("=")[2] for part in header.split(";")[:2])
        self.form_for = gettext.c2py(rule)
        self.examples: list[list[int]] = [[] for _form in range(int(size))]
        """Numbers that take each form."""
        for count in (*range(200), 1000, 1_000_000, 2_000_000):
            self.examples[self.form_for(count)].append(count)

    def __len__(self) -> int:
        return len(self.examples)


of = cache(Plurals)
