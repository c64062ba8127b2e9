"""What hosts have done: results that were accepted, or that agreed with the accepted one.

Work is in seconds of one core of speed 1. Results that needed no check are counted in the host's
own record, and the others in its `TrackRecord` for their app.
"""

from typing import Any

from django.db.models import BigIntegerField, Field, FloatField, OuterRef, QuerySet, Subquery, Sum
from django.db.models.fields.json import KT
from django.db.models.functions import Cast, Coalesce

from scheduler.hosts.models import Host
from scheduler.trust.models import TrackRecord


def annotated(hosts: QuerySet[Host]) -> QuerySet[Any]:
    """The hosts, each with its ``jobs_done`` and ``work_done``. These can be summed in turn."""
    return hosts.annotate(
        jobs_done=_total("jobs_done", BigIntegerField()),
        work_done=_total("work_done", FloatField()),
    )


def _total(name: str, kind: Field) -> Cast:
    records = TrackRecord.objects.filter(host=OuterRef("pk")).values("host")
    checked = Subquery(records.annotate(total=Sum(name)).values("total"))
    at_once = Cast(KT(f"stored_record__{name}"), kind)
    return Cast(
        Coalesce(at_once, 0, output_field=kind) + Coalesce(checked, 0, output_field=kind), kind
    )
