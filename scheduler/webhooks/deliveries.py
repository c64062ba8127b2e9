"""The queue of messages. A row changes only after its try, so a crash means one more try."""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Min

from scheduler.batches.models import BatchEvent
from scheduler.database.sets import CHUNK
from scheduler.webhooks import messages
from scheduler.webhooks.models import TEST, Delivery, Event, Webhook
from scheduler.webhooks.posting import Answer

State = Delivery.State

EVENTS = {
    "batch_submitted": Event.SUBMITTED,
    "batch_start": Event.STARTED,
    "batch_pause": Event.PAUSED,
    "batch_resume": Event.RESUMED,
    "batch_finish": Event.FINISHED,
    "batch_reopen": Event.REOPENED,
    "batch_cancel": Event.CANCELLED,
    "batch_reject": Event.REJECTED,
}
"""The lines of a batch's history that endpoints can hear of."""

PAUSES = [timedelta(seconds=s) for s in (5, 30, 120, 600, 1800, 7200, 21_600, 43_200, 86_400)]
KEPT_FOR = timedelta(days=7)


def queue_new_events(now: datetime) -> None:
    unannounced = BatchEvent.objects.filter(announced=False).order_by("pk")
    while ids := list(unannounced.values_list("pk", flat=True)[:CHUNK]):
        with transaction.atomic():
            _queue(list(unannounced.filter(pk__in=ids).select_related("batch__app")), now)
            BatchEvent.objects.filter(pk__in=ids).update(announced=True)


def _queue(lines: list[BatchEvent], now: datetime) -> None:
    owners = {line.batch.submitter_id for line in lines}
    webhooks = Webhook.objects.filter(owner__in=owners, owner__is_active=True)
    Delivery.objects.bulk_create(
        Delivery(
            webhook=webhook,
            event=event,
            body=messages.body(event, line.at, messages.about(line.batch)),
            due_at=now,
        )
        for webhook in webhooks.select_for_update(of=["self"], no_key=True)
        for line in lines
        if line.batch.submitter_id == webhook.owner_id and line.at >= webhook.created_at
        if (event := EVENTS.get(line.reason["code"], "")) in webhook.events
    )


def next_due(now: datetime, *, busy: Collection[int]) -> list[Delivery]:
    """The oldest due message of each endpoint that is not ``busy``. Stale ones are forgotten."""
    due = Delivery.objects.filter(due_at__lte=now).exclude(webhook__in=busy)
    if not due.exists():
        return []
    worth_trying = due.filter(
        state=State.WAITING, webhook__owner__is_active=True, created_at__gt=now - KEPT_FOR
    )
    due.exclude(pk__in=worth_trying).delete()
    oldest = worth_trying.values("webhook").annotate(first=Min("pk")).values("first")
    return list(Delivery.objects.filter(pk__in=oldest).select_related("webhook").order_by("pk"))


@transaction.atomic
def record(delivery: Delivery, answer: Answer, now: datetime) -> None:
    queue = Delivery.objects.filter(webhook=delivery.webhook_id, state=State.WAITING)
    if answer.is_success or delivery.event == TEST or delivery.tries >= len(PAUSES):
        state, due_at = State.SUCCEEDED if answer.is_success else State.FAILED, now + KEPT_FOR
    else:
        state, due_at = State.WAITING, now + PAUSES[delivery.tries]
    queue.filter(pk=delivery.pk).update(
        state=state, due_at=due_at, tries=delivery.tries + 1, **answer._asdict()
    )
    if answer.status is None:  # Its other messages would only meet the same silence.
        queue.filter(due_at__lte=now).exclude(event=TEST).update(due_at=now + PAUSES[0])
