"""A *target* is one way to run an app: a platform, perhaps with a GPU or a tool that it uses.

An app lists the targets that it has a program for, and a host those that it can run, best first.
"""

from collections.abc import Collection, Iterable, Sequence

GPUS = ("nvidia", "amd", "intel", "apple")
TOOLS = ("virtualbox", "docker")
SHORTEST_GPU_SECONDS = 10

ANY = "*"
"""The target of an app's default program."""
NATIVE = "/boinc"
"""Marks a target whose program is built on BOINC's API, and so needs no launcher."""


def named(platform: str, uses: str = "") -> str:
    return f"{platform}+{uses}" if uses else platform


def platform_of(target: str) -> str:
    return target.removesuffix(NATIVE).partition("+")[0]


def used_by(target: str) -> str:
    """The GPU or the tool, if any."""
    return target.removesuffix(NATIVE).partition("+")[2]


def in_words(targets: Iterable[str]) -> list[str]:
    """As app.toml spells them. A default program runs wherever there is a launcher or an agent."""
    plain = (target for target in targets if not target.endswith(NATIVE))
    return ["Linux, macOS" if target == ANY else target for target in plain]


def of_host(platform: str, listed: str) -> tuple[str, ...]:
    """From a host's columns. An agent lists none."""
    return tuple(listed.split()) or (platform, ANY)


def has_launcher(platform: str) -> bool:
    """Whether plain programs run under a BOINC client there. The launcher needs /bin/sh."""
    return platform.endswith(("-linux-gnu", "-linux-gnueabihf", "-darwin")) and (
        "android" not in platform
    )


def of_boinc_client(platforms: Sequence[str], has: Collection[str] = ()) -> tuple[str, ...]:
    """``platforms`` has the client's own first, and ``has`` its GPUs and tools."""
    useful = [each for each in GPUS + TOOLS if each in has]
    targets = [named(platform, uses) for uses in [*useful, ""] for platform in platforms]
    if platforms and has_launcher(platforms[0]):
        return (*targets, ANY)
    return tuple(target + NATIVE for target in targets)


def is_on_gpu(target: str) -> bool:
    return used_by(target) in GPUS


def is_worth_a_gpu(targets: Iterable[str], job_seconds: float) -> bool:
    """A trivially short job is better left to CPUs, if its app has a program for them."""
    return job_seconds >= SHORTEST_GPU_SECONDS or all(map(is_on_gpu, targets))


def for_device(targets: Iterable[str], gpu: str = "") -> tuple[str, ...]:
    """Those that keep this kind of GPU busy, or, with none named, the CPUs."""
    wanted = (gpu,) if gpu else ("", *TOOLS)
    return tuple(target for target in targets if used_by(target) in wanted)
