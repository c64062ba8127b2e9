"""How far a host is believed: its credit, its class, and the rest that its failures earn it."""

import math
import re
from collections.abc import Mapping

from scheduler.policy.learning import FEWEST_RESULTS, MIN_JOB_SECONDS, JobRecord
from scheduler.policy.rules import DAY

MAX_CREDITED_SPEED = 4
MAX_CREDITED_LENGTH = 10
"""A job earns at most this many times what is usual in its batch."""

MAX_STRAIGHT_FAILURES = 10
FIRST_REST_SECONDS = 300
FIRST_WAIT_SECONDS = 600

SPARE_RESULTS = 4
"""A job fails when it has had this many results more than its quorum, and none is accepted."""

_SYSTEMS = ("android", "linux", "windows", "darwin", "freebsd")
_PROCESSORS = {
    "x86_64": r"x86_64|amd64",
    "x86": r"i[3-6]86|intelx86",
    "arm64": r"aarch64|arm64",
    "arm": r"arm",
}
_MAKERS = ("intel", "amd")


def credited_seconds(elapsed: float, speed: float, jobs: JobRecord) -> float:
    """A result's worth on each core. Both ``elapsed`` and ``speed`` rest on the host's word."""
    seconds = elapsed * min(speed, MAX_CREDITED_SPEED)
    if jobs.count >= FEWEST_RESULTS:
        seconds = min(seconds, MAX_CREDITED_LENGTH * math.exp(jobs.log_mean))
    return max(seconds, MIN_JOB_SECONDS)


def class_of(platform: str, attributes: Mapping[str, object]) -> str:
    """Hosts of one class round alike: ``linux x86_64 amd``. Only x86 is told apart by maker."""
    platform, vendor = platform.lower(), str(attributes.get("cpu_vendor", "")).lower()
    system = next((name for name in _SYSTEMS if name in platform), "")
    processor = next((name for name, of in _PROCESSORS.items() if re.search(of, platform)), "")
    if not system or not processor:
        return platform or "unknown"
    maker = next((name for name in _MAKERS if name in vendor and "x86" in processor), "")
    return f"{system} {processor} {maker}".strip()


def rest_seconds(earlier_rests: int) -> float:
    """Each rest without a success since the last is twice as long, up to a day."""
    return min(FIRST_REST_SECONDS * 2 ** min(earlier_rests, 10), DAY)


def wait_for_another_host(failures_here: int, job_seconds: float) -> float:
    """How long a job is kept from a host on which it failed. Others may never come for it."""
    return max(FIRST_WAIT_SECONDS, 2 * job_seconds) * failures_here**3
