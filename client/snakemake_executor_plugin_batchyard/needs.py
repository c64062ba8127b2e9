"""A job's threads and resources, as the ``needs`` of a round."""

import math
from typing import Any

MB, MIB = 10**6, 2**20


def of(job: Any, steps: list[Any], tries: int | None) -> dict[str, Any]:
    """Snakemake deals with failures itself, so no job is held for a person to look at."""
    stated = {name: value for name, value in job.resources.items() if isinstance(value, int)}
    needs = {
        "cpus": max(job.threads, 1),
        "memory": _size("mem", stated, steps),
        "disk": _size("disk", stated, steps),
        "gpus": stated.get("gpu") or stated.get("nvidia_gpu"),
        "runtime": 60 * stated.get("runtime", 0),
        "tries": tries,
    }
    kind = "+".join(sorted(job.rules))[:200]
    return {"kind": kind, "hold": False} | {k: v for k, v in needs.items() if v}


def _size(name: str, stated: dict[str, int], steps: list[Any]) -> str | None:
    size = stated.get(f"{name}_mb", 0) * MB or stated.get(f"{name}_mib", 0) * MIB
    if size and any(_is_computed(step.rule.resources, name) for step in steps):
        step = 10 ** (len(str(size)) - 2)  # To two digits, or no two jobs would be alike.
        size = math.ceil(size / step) * step
    return f"{size}B" if size else None


def _is_computed(resources: Any, name: str) -> bool:
    values = (value for key, value in resources.items() if key.partition("_")[0] == name)
    # Later versions of Snakemake wrap each in a Resource.
    return any(
        value.is_evaluable() if hasattr(value, "is_evaluable") else callable(value)
        for value in values
    )
