"""The parts of a site that can run on separate machines."""

from argparse import ArgumentTypeError

WEB, WORKER, BEAT = ALL = ("web", "worker", "beat")


def parse(text: str) -> tuple[str, ...]:
    named = {word.strip() for word in text.split(",")}
    if unknown := named.difference(ALL):
        raise ArgumentTypeError(
            f"{min(unknown)!r} is not a role. Choose one or more, as in {','.join(ALL)}."
        )
    return tuple(role for role in ALL if role in named)
