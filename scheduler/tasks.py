"""Celery's tasks. Each can be lost or repeated: the database says whether it has work to do."""

import contextlib
from collections.abc import Callable
from functools import partial

from celery import shared_task
from django.utils import timezone

from scheduler.batches import deleting, job_hooks, preparing
from scheduler.batches.models import Batch
from scheduler.dispatch import direct
from scheduler.errors import NotFound
from scheduler.packages import building, daily
from scheduler.regulation import passes
from scheduler.site import background, pulses, sweeps
from scheduler.steps import feeding
from scheduler.steps.models import Step
from scheduler.trust import checks


def _work_on(task: str, pk: int, action: Callable[[Batch, Callable[[], None]], object]) -> bool:
    """Returns whether it did."""
    worked = False
    with background.claimed(task, pk) as claim, contextlib.suppress(NotFound):
        if not claim or not (
            batch := sweeps.unfinished(timezone.now())[task].filter(pk=pk).first()
        ):
            return False
        with background.seated(task, batch.submitter_id) as seat:
            if seat:
                action(batch, partial(background.renew_all, claim, seat))
                worked = True
    return worked


@shared_task
def prepare(pk: int) -> None:
    _work_on("prepare", pk, preparing.prepare)


@shared_task
def prepare_jobs(pk: int) -> None:
    _work_on("prepare_jobs", pk, job_hooks.prepare_jobs)


@shared_task
def check_results(pk: int) -> None:
    _work_on("check_results", pk, checks.check_results)


@shared_task
def feed_step(pk: int) -> None:
    # A result that landed as it was ending found it still running, and so gave no nudge.
    if _work_on("feed_step", pk, feeding.advance) and Step.objects.due().filter(pk=pk).exists():
        background.schedule("feed_step", pk)


@shared_task
def package(pk: int) -> None:
    _work_on("package", pk, building.build)


@shared_task
def purge(pk: int) -> None:
    _work_on("purge", pk, deleting.purge)


@shared_task
def check_transfer(pk: int) -> None:
    with background.claimed("check_transfer", pk) as claim:
        if claim and (transfer := direct.awaiting_check(pk)):
            submitter_id = transfer.attempt.job.batch.submitter_id
            with background.seated("check_transfer", submitter_id) as seat:
                if seat:
                    direct.check(transfer, partial(background.renew_all, claim, seat))


@shared_task
def package_daily() -> None:
    with background.claimed("package_daily") as claim:
        if claim and daily.is_due(timezone.now()):
            daily.run(timezone.now(), claim.renew)


@shared_task
def regulate() -> None:
    with background.claimed("regulate") as claim:
        if claim:
            passes.run(timezone.now())


@shared_task
def sweep() -> None:
    sweeps.sweep(timezone.now())


@shared_task
def tidy() -> None:
    with background.claimed("tidy") as claim:
        if claim:
            sweeps.tidy(timezone.now())


@shared_task
def answer(queue: str) -> None:
    pulses.answer(queue, timezone.now())
