"""What accounts have, so that an admin knows what deactivating them will touch."""

from dataclasses import dataclass

from django.db.models import QuerySet, Sum

from scheduler.batches.models import ENDED, Batch
from scheduler.datasets.models import Dataset
from scheduler.hosts.models import Host
from scheduler.submitters.models import Ledger, Submitter


@dataclass(frozen=True)
class Belongings:
    batches: int
    open_batches: int
    stored_bytes: int
    hosts: int
    datasets: int


def of(accounts: QuerySet[Submitter]) -> Belongings:
    batches = Batch.objects.visible().filter(submitter__in=accounts)
    ledgers = Ledger.objects.filter(submitter__in=accounts)
    return Belongings(
        batches=batches.count(),
        open_batches=batches.exclude(state__in=ENDED).count(),
        stored_bytes=ledgers.aggregate(total=Sum("stored_bytes", default=0))["total"],
        hosts=Host.objects.enrolled().filter(owner__in=accounts).count(),
        datasets=Dataset.objects.filter(owner__in=accounts).count(),
    )
