from django.utils import timezone

from scheduler.hosts.models import Host
from scheduler.reasons import Reason
from scheduler.trust import resting


def of(host: Host) -> Reason | None:
    """Why a host that is in service gets no new jobs. One that is away may have mended since."""
    return resting.reason(host, timezone.now()) or (host.trouble if host.is_in_touch else None)
