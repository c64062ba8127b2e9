"""An interface as lines of facts, and what breaks from one set of them to the next.

    batchyard > submit > --cpus | +value +integer

A line names a thing, inside its parents, and lists its traits. A thing must stay. A trait with
``+`` is on offer, and must stay too. One with ``-`` is asked of callers, so it may go but may not
come. A limit such as ``-maxLength=100`` may be loosened.
"""

import re

INSIDE = " > "
REQUIRED = "-required"
_LIMIT = re.compile(r"-((?:exclusive)?(max|min)\w*)=(-?[\d.e+]+)", re.IGNORECASE)


class Facts(dict):
    def add(self, path, *traits):
        words = {re.sub(r"\s+", "", trait) for trait in traits if trait}
        self.setdefault(INSIDE.join(map(str, path)), set()).update(words)

    def dumps(self):
        lines = (" | ".join(filter(None, [k, " ".join(sorted(v))])) for k, v in self.items())
        return "".join(f"{line}\n" for line in sorted(lines))

    @classmethod
    def loads(cls, text):
        lines = (line.partition(" | ") for line in text.splitlines())
        return cls({thing: set(traits.split()) for thing, _, traits in lines})


def breaks(old, new):
    for thing, traits in old.items():
        if thing not in new:
            if _parent(thing) in new or _parent(thing) not in old:
                yield f"{thing} is gone."
            continue
        for trait in sorted(traits - new[thing]):
            if trait.startswith("+"):
                yield f"{thing} has lost {trait[1:]}."
        for trait in sorted(new[thing] - traits):
            if trait.startswith("-") and not _loosens(trait, traits):
                yield f"{thing} has gained {trait[1:]}."
    for thing in sorted(new.keys() - old.keys()):
        if REQUIRED in new[thing] and _parent(thing) in old:
            yield f"{thing} is new, and required."


def _parent(thing):
    return thing.rpartition(INSIDE)[0]


def _loosens(trait, earlier):
    if not (limit := _LIMIT.fullmatch(trait)):
        return False
    looser = max if limit[2].lower() == "max" else min
    same = [was for was in map(_LIMIT.fullmatch, earlier) if was and was[1] == limit[1]]
    return any(looser(float(was[3]), float(limit[3])) == float(limit[3]) for was in same)
