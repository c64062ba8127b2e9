"""What this computer offers."""

import math
import os
import platform
import re
import sys
from contextlib import suppress
from pathlib import Path

import psutil

Attribute = str | bool | int | float


def platform_name() -> str:
    """The platform as BOINC names it."""
    processor = platform.machine()
    if sys.platform == "darwin":
        return f"{processor}-apple-darwin"
    vendor = "pc" if processor in ("x86_64", "i686") else "unknown"
    system = platform.system().lower()
    return f"{processor}-{vendor}-{'linux-gnu' if system == 'linux' else system}"


def known_attributes() -> dict[str, Attribute]:
    """Apps whose results differ between makes of processor are checked on the same make."""
    if sys.platform == "darwin":
        return {"cpu_vendor": "GenuineIntel"} if platform.machine() == "x86_64" else {}
    with suppress(OSError):
        cpus = Path("/proc/cpuinfo").read_text(errors="replace")
        if found := re.search(r"^vendor_id\s*: *(\w+)", cpus, re.MULTILINE):
            return {"cpu_vendor": found[1]}
    return {}


def usable_cpus() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def usable_memory() -> int:
    """The machine's memory, or a container's share of it."""
    total: int = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total


def typed_attribute(text: str) -> Attribute:
    """A boolean or a number where the text is plainly one; ``007`` and ``1.2.3`` stay text."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if re.fullmatch(r"-?(0|[1-9][0-9]{0,17})", text):
        return int(text)
    if re.fullmatch(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][-+]?[0-9]+)?", text):
        return float(text) if math.isfinite(float(text)) else text
    return text
