"""What this computer offers."""

import math
import os
import platform
import re
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from batchyard.agent.asking import NoAnswer, ask

Attribute = str | bool | int | float

MAX_ATTRIBUTES = 200
"""A server refuses a host that has more."""
SET_BY_SERVER = {
    "pool": "The enrolment token or an admin sets the pool.",
    "name": "Use --name.",
    "cpus": "Use --slots.",
    "memory_gb": "Use --memory.",
    "disk_gb": "Use --disk.",
    "gpus": "Use --gpus.",
    "platform": "It is detected.",
    "os": "It is detected.",
    "arch": "It is detected.",
    "runners": "They are found by trying them.",
}
"""The names that an owner cannot set as attributes, and what to do instead."""

_CPU_FLAGS = {"has_avx": "avx", "has_avx2": "avx2", "has_avx512": "avx512f"}
_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUP = Path("/proc/self/cgroup")


def platform_name() -> str:
    """The platform as BOINC names it."""
    processor = platform.machine()
    if sys.platform == "darwin":
        return f"{processor}-apple-darwin"
    vendor = "pc" if processor in ("x86_64", "i686") else "unknown"
    system = platform.system().lower()
    return f"{processor}-{vendor}-{'linux-gnu' if system == 'linux' else system}"


def known_attributes() -> dict[str, Attribute]:
    """What is detected of the system and the processor. What cannot be found out is left out."""
    processor = platform.machine()
    found = _of_mac() if sys.platform == "darwin" else _of_linux()
    # macOS and Linux have different names for one architecture.
    found |= {"arch": "aarch64" if processor == "arm64" else processor}
    found |= {"kernel": platform.release()}
    if major := re.match(r"[0-9]{1,9}", str(found.get("distribution_version", ""))):
        found["distribution_major"] = int(major[0])
    return {name: value for name, value in found.items() if value != ""}


def app_names(apps: Sequence[str], *, scripts: bool) -> list[str]:
    """To publish. An owner who names some apps, and allows scripts, means those too."""
    return [*apps, "script"] if apps and scripts else list(apps)


def is_wsl() -> bool:
    return "microsoft" in platform.release().lower()


def _of_linux() -> dict[str, Attribute]:
    found: dict[str, Attribute] = {"os": platform.system().lower(), "wsl": is_wsl()}
    with suppress(OSError):
        release = platform.freedesktop_os_release()
        found["distribution"] = release["ID"]
        found["distribution_version"] = release.get("VERSION_ID", "")
    with suppress(OSError):
        first = Path("/proc/cpuinfo").read_text(errors="replace").partition("\n\n")[0]
        cpu = dict(re.findall(r"^(.+?)\s*: *(.*)", first, re.MULTILINE))
        # Apps whose results differ between makes of processor are checked on the same make.
        found["cpu_vendor"] = cpu.get("vendor_id", "").strip()
        found["cpu_model"] = " ".join(cpu.get("model name", "").split())
        flags = cpu.get("flags", "").split()
        found |= {name: flag in flags for name, flag in _CPU_FLAGS.items()}
    return found


def _of_mac() -> dict[str, Attribute]:
    found: dict[str, Attribute] = {"os": "macos", "distribution": "macos"}
    found["distribution_version"] = platform.mac_ver()[0]
    found["cpu_vendor"] = "GenuineIntel" if platform.machine() == "x86_64" else ""
    with suppress(NoAnswer):
        model = ask(["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"], seconds=5)
        found["cpu_model"] = model.strip()
    return found


def usable_cpus() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def usable_memory() -> int:
    """The machine's memory, or the share of it that a container, service or cluster allows."""
    limits: list[int] = [psutil.virtual_memory().total]
    for group in _own_cgroups():
        with suppress(OSError, ValueError):
            limits.append(int((group / "memory.max").read_text()))
    return min(limits)


def cpu_quota() -> float:
    """The cores' worth of time that a container, service or cluster allows."""
    limits = [math.inf]
    for group in _own_cgroups():
        with suppress(OSError, ValueError):
            quota, period = map(int, (group / "cpu.max").read_text().split())
            limits.append(quota / period)
    return min(limits)


def _own_cgroups() -> list[Path]:
    own = Path()
    with suppress(OSError):
        if found := re.search(r"^0::/(.*)", _OWN_CGROUP.read_text(), re.MULTILINE):
            own = Path(found[1])
    return [_CGROUPS / group for group in (own, *own.parents)]


def usable_disk(folder: Path) -> int:
    """Most of what is free. The rest is for logs, and for whoever else writes there."""
    return int(shutil.disk_usage(folder).free * 0.9)


def typed_attribute(text: str) -> Attribute:
    """A boolean or a number where the text is plainly one; ``007`` and ``1.2.3`` stay text."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if re.fullmatch(r"-?(0|[1-9][0-9]{0,17})", text):
        return int(text)
    if re.fullmatch(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][-+]?[0-9]+)?", text):
        return float(text) if math.isfinite(float(text)) else text
    return text
