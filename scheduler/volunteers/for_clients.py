"""What a host gets from its owner's account."""

from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery, Sum

from scheduler.database.prepared import prepared
from scheduler.formats.xml import Markup, tag
from scheduler.hosts.models import EnrolmentToken, Host, Pool
from scheduler.trust.credit import annotated
from scheduler.volunteers import credit
from scheduler.volunteers.models import CPU_LIMITS, Volunteer


def inherited(token: EnrolmentToken) -> dict[str, Any]:
    """The preferences that a new host starts with, as its fields."""
    if token.pool != Pool.FOREIGN or not token.owner_id:
        return {}
    volunteer = Volunteer.objects.filter(pk=token.owner_id).first()
    return volunteer.preferences if volunteer else {}


def greeting(host: Host, preferences_time: float) -> Markup:
    """Part of a scheduler reply. ``preferences_time`` is that of the limits that the client has."""
    [found] = _with_credit(host.pk)
    parts = [tag("host_total_credit", credit.for_work(found.work_done))]
    if owner := found.owner:
        parts += [
            tag("userid", owner.pk),
            tag("user_name", owner.get_full_name() or owner.username),
            tag("user_total_credit", credit.for_work(found.owners_work)),
        ]
    volunteer = getattr(owner, "volunteer", None)
    if volunteer and volunteer.limits_time > max(preferences_time, 0):
        parts.append(_limits(volunteer))
    return Markup("".join(parts))


@prepared
def _with_credit(host: int) -> QuerySet[Any]:
    theirs = annotated(Host.objects.filter(owner=OuterRef("owner"))).values("owner")
    owners_work = Subquery(theirs.annotate(work=Sum("work_done")).values("work"))
    names = [f"owner__{name}" for name in ("username", "first_name", "last_name")]
    limits = [f"owner__volunteer__{name}" for name in (*CPU_LIMITS, "limits_time")]
    found = Host.objects.filter(pk=host).select_related("owner__volunteer").only(*names, *limits)
    return annotated(found).annotate(owners_work=owners_work)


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
