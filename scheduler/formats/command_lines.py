"""A command line, split as BOINC's client splits it."""

import re

_ARGUMENT = re.compile(r""""([^"]*)"?|'([^']*)'?|(\S+)""", re.ASCII)


def split(line: str) -> list[str]:
    """Quotes group only at the start of an argument, and nothing is escaped or expanded."""
    return ["".join(groups) for groups in _ARGUMENT.findall(line)]
