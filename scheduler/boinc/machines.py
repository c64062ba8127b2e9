"""What a BOINC client says of its computer, and how much work it wants for each part."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from batchyard import wire
from scheduler.formats.xml import Element, flag_of, number_of, text_of
from scheduler.policy import targets
from scheduler.reasons import Reason, because

PREFERENCES = "working_global_preferences/global_preferences"
ANONYMOUS = "anonymous"
"""The platform of a client that brings its own programs, and ignores ours."""
CPU = ""
MAX_PLATFORMS = 10
MIN_DISK_BYTES = 100 * 10**6

_GPUS = {
    "nvidia": "coproc_cuda",
    "amd": "coproc_ati",
    "intel": "coproc_intel_gpu",
    "apple": "coproc_apple_gpu",
}
COPROCESSORS = {"nvidia": "NVIDIA", "amd": "ATI", "intel": "intel_gpu", "apple": "apple_gpu"}
"""What an app version calls each kind of GPU."""
_DEVICES = {name: device for device, name in COPROCESSORS.items()}
_ATTRIBUTES = {
    "os": "os_name",  # Scripts read it under this name. A requirement's `os` is the platform's.
    "os_name": "os_name",
    "os_version": "os_version",
    "cpu_vendor": "p_vendor",
    "cpu_model": "p_model",
}


@dataclass(frozen=True, slots=True)
class Wish:
    """For the CPUs or one kind of GPU: how many there are and are idle, and the work asked for."""

    count: int
    idle: int
    seconds: float
    held: int  # Jobs that run on them, or wait to.

    @property
    def asks(self) -> bool:
        return bool(self.idle or self.seconds)


@dataclass(slots=True)
class Computer:
    cpid: str
    machine: wire.Machine  # With the CPUs and the memory that its owner lets BOINC use.
    platforms: list[str]
    wishes: dict[str, Wish]  # By device, the CPUs last.
    tools: set[str]  # Those that are installed and allowed.
    virtualisation_is_off: bool
    disk_is_full: bool
    refuses_work: bool

    @property
    def targets(self) -> tuple[str, ...]:
        blocked = {"virtualbox"} if self.virtualisation_is_off else set()
        return self.targets_with(self.tools - blocked)

    @property
    def trouble(self) -> Reason | None:
        if self.refuses_work:
            return because("host_refuses_work")
        return because("host_disk_full") if self.disk_is_full else None

    def targets_with(self, tools: set[str]) -> tuple[str, ...]:
        return targets.of_boinc_client(self.platforms, {*self.wishes, *tools})


def read(root: Element) -> Computer:
    platforms = _platforms(root)
    cpus = int(_within(number_of(root, "host_info/p_ncpus") * _part(root, "max_ncpus_pct"), 1))
    ram = max(_part(root, "ram_max_used_busy_pct"), _part(root, "ram_max_used_idle_pct"))
    version = ("core_client_major_version", "core_client_minor_version", "core_client_release")
    gpus = {kind: e for kind, tag in _GPUS.items() for e in root.iterfind(f"coprocs/{tag}")}
    names = {name: text_of(root, f"host_info/{tag}") for name, tag in _ATTRIBUTES.items()}
    names |= {f"gpu_{kind}": text_of(gpu, "name") for kind, gpu in gpus.items()}
    attributes: dict[str, Any] = {name: _plain(value) for name, value in names.items() if value}
    if flops := int(_within(number_of(root, "host_info/p_fpops"), 0, 2**50)):
        attributes["flops"] = flops
    machine = wire.Machine(
        name=_plain(text_of(root, "host_info/domain_name")) or "BOINC",
        platform=platforms[0],
        cpus=cpus,
        memory_bytes=int(_within(number_of(root, "host_info/m_nbytes") * ram, 0, 2**60)),
        disk_bytes=_usable_disk(root),
        gpus=int(
            _within(sum(_within(number_of(gpu, "count"), 0) for gpu in gpus.values()), 0, 1000)
        ),
        attributes=attributes,
        agent_version=".".join(text_of(root, part)[:10] for part in version),
    )
    held = _held_by_device(root)
    wishes = {k: _wish(gpu, "req", number_of(gpu, "count"), held[k]) for k, gpu in gpus.items()}
    wishes[CPU] = _cpu_wish(root, cpus, held[CPU])
    return Computer(
        cpid=text_of(root, "host_info/host_cpid")[:64],
        machine=machine,
        platforms=platforms,
        wishes={device: wish for device, wish in wishes.items() if wish.count},
        tools=_tools(root),
        virtualisation_is_off=flag_of(root, "host_info/p_vm_extensions_disabled"),
        disk_is_full=_free_disk(root) < MIN_DISK_BYTES,
        refuses_work=flag_of(root, "dont_send_work"),
    )


def _platforms(root: Element) -> list[str]:
    """Its own first. A name must not pass for a target with a GPU, or for several."""
    own = text_of(root, "platform_name")
    others = [] if own == ANONYMOUS else root.findall("alt_platform")[:MAX_PLATFORMS]
    names = [own, *(text_of(other, "name") for other in others)]
    return [name for name in names if re.fullmatch(r"[\w.-]{1,100}", name, re.ASCII)] or ["unknown"]


def _tools(root: Element) -> set[str]:
    has_docker = text_of(root, "host_info/docker_version") or (
        not flag_of(root, "dont_use_wsl")
        and any(
            text_of(distro, "docker_version") and not flag_of(distro, "disallowed")
            for distro in root.iterfind("host_info/wsl/distro")
        )
    )
    usable = {
        "virtualbox": text_of(root, "host_info/virtualbox_version"),
        "docker": has_docker and not flag_of(root, "dont_use_docker"),
    }
    return {tool for tool, is_there in usable.items() if is_there}


def _held_by_device(root: Element) -> Counter[str]:
    device_of = {
        str(number): _DEVICES.get(text_of(version, "coproc/type"), CPU)
        for number, version in enumerate(root.iterfind("app_versions/app_version"))
    }
    jobs = root.iterfind("other_results/other_result")
    return Counter(device_of.get(text_of(job, "app_version"), CPU) for job in jobs)


def _cpu_wish(root: Element, cpus: int, held: int) -> Wish:
    if root.find("cpu_req_secs") is None:  # A client from before GPUs.
        return Wish(cpus, 0, max(number_of(root, "work_req_seconds"), 0), held)
    return _wish(root, "cpu_req", cpus, held)


def _wish(parent: Element, prefix: str, count: float, held: int) -> Wish:
    count = int(_within(count, 0))
    idle = math.ceil(_within(number_of(parent, f"{prefix}_instances"), 0, count))
    return Wish(count, idle, max(number_of(parent, f"{prefix}_secs"), 0), held)


def _free_disk(root: Element) -> float:
    """Within the owner's limits. What the client does not say sets no limit."""
    used = number_of(root, "disk_usage/d_boinc_used_project")
    limits = {"host_info/d_free": 0, "disk_usage/d_project_share": used}
    free = (number_of(root, path) - taken for path, taken in limits.items() if text_of(root, path))
    return min(free, default=math.inf)


def _usable_disk(root: Element) -> int:
    """What is free and what this project holds. It is rounded down, so that it seldom changes."""
    usable = _free_disk(root) + number_of(root, "disk_usage/d_boinc_used_project")
    return (
        int(_within(usable, 0, 2**60)) // MIN_DISK_BYTES * MIN_DISK_BYTES
        if usable < math.inf
        else 0
    )


def _part(root: Element, preference: str) -> float:
    """A percentage, of which 0 means all."""
    return _within(number_of(root, f"{PREFERENCES}/{preference}"), 0, 100) / 100 or 1


def _within(number: float, least: float, most: float = 100_000) -> float:
    return min(max(number, least), most)


def _plain(text: str) -> str:
    return " ".join(text[:150].split())
