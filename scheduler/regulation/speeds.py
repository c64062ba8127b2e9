"""Hosts' speeds, learned by comparing the results of a batch once it has finished."""

from django.db import transaction
from django.db.models import Subquery

from scheduler.batches.models import BatchState, Job
from scheduler.dispatch.accounting import credible_elapsed
from scheduler.dispatch.models import Attempt
from scheduler.hosts.models import Host
from scheduler.policy import learning, targets
from scheduler.regulation.models import Schedule


def learn_from_finished_batches() -> None:
    """Those that still have a schedule have finished since the last pass.

    In rounds, the faster hosts are given the bigger jobs, so their times cannot be compared.
    """
    finished = Schedule.objects.filter(batch__state=BatchState.FINISHED, batch__in_rounds=False)
    for batch_id in list(finished.values_list("batch", flat=True)):
        _compare_hosts(batch_id)


def _compare_hosts(batch_id: int) -> None:
    alike = Job.objects.filter(batch=batch_id, cohort=None)
    last_jobs = alike.order_by("-index")[: learning.MEMORY]
    accepted = Attempt.objects.filter(pk__in=Subquery(last_jobs.values("accepted")))
    times = accepted.only("host", "elapsed_seconds", "created_at", "ended_at", "target")
    on_cpus = (attempt for attempt in times if not targets.is_on_gpu(attempt.target))
    results = [(a.host_id, credible_elapsed(a, a.ended_at or a.created_at)) for a in on_cpus]
    with transaction.atomic():
        # A host that is being served is left out, so that a pass never waits for dispatch.
        rows = Host.objects.filter(pk__in={pk for pk, _ in results}).only("stored_record")
        hosts = {host.pk: host for host in rows.select_for_update(no_key=True, skip_locked=True)}
        records = {pk: host.record for pk, host in hosts.items()}
        learned = learning.compared((each for each in results if each[0] in hosts), records)
        for pk, record in learned.items():
            hosts[pk].record = record
        Host.objects.bulk_update([hosts[pk] for pk in learned], ["stored_record"])
