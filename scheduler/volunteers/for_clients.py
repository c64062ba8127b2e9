"""What a host gets from its owner's account."""

from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery

from scheduler.database.prepared import prepared
from scheduler.formats.xml import Markup, tag
from scheduler.hosts.models import EnrolmentToken, Host, Pool
from scheduler.submitters.models import Submitter
from scheduler.volunteers import credit
from scheduler.volunteers.models import Volunteer


def inherited(token: EnrolmentToken) -> dict[str, Any]:
    """The preferences that a new host starts with, as its fields."""
    if token.pool != Pool.FOREIGN or not token.owner_id:
        return {}
    volunteer = Volunteer.objects.filter(pk=token.owner_id).first()
    return volunteer.preferences if volunteer else {}


def greeting(host: Host, preferences_time: float) -> Markup:
    """Part of a scheduler reply. ``preferences_time`` is that of the limits that the client has."""
    own_credit = tag("host_total_credit", credit.for_work(host.record.work_done))
    if not host.owner_id:
        return own_credit
    [owner] = _owner(host.owner_id)
    parts = [
        own_credit,
        tag("userid", owner.pk),
        tag("user_name", owner.get_full_name() or owner.username),
        tag("user_total_credit", credit.for_work(owner.work_done or 0)),
    ]
    volunteer = getattr(owner, "volunteer", None)
    if volunteer and volunteer.limits_time > max(preferences_time, 0):
        parts.append(_limits(volunteer))
    return Markup("".join(parts))


@prepared
def _owner(pk: int) -> QuerySet[Any]:
    hosts = Host.objects.filter(owner=OuterRef("pk")).values("owner")
    work = hosts.annotate(work=credit.sum_of("work_done"))
    accounts = Submitter.objects.filter(pk=pk).select_related("volunteer")
    return accounts.annotate(work_done=Subquery(work.values("work")))


def _limits(volunteer: Volunteer) -> Markup:
    """They replace all of the client's preferences, and a switch that is not sent goes off."""
    return tag(
        "global_preferences",
        mod_time=volunteer.limits_time,
        max_ncpus_pct=volunteer.cores_percent,
        cpu_usage_limit=volunteer.time_percent,
        run_if_user_active=int(volunteer.while_in_use),
        network_wifi_only=1,  # Android's default, which spares a phone's data plan.
    )
