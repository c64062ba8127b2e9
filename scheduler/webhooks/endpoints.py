"""Adding, trying and removing a submitter's webhooks."""

from collections.abc import Collection

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from scheduler.errors import Conflict, Refusal, suggestion
from scheduler.phrases import storable
from scheduler.submitters import accounts, quota
from scheduler.submitters.models import Submitter
from scheduler.webhooks import addresses, messages
from scheduler.webhooks.models import TEST, Delivery, Event, Webhook

MAX_WEBHOOKS = 10


@transaction.atomic
def add(owner: Submitter, url: str, events: Collection[str] = ()) -> Webhook:
    """Add an endpoint for some of `Event`'s values, or, if none is given, for all."""
    accounts.require_approved(owner)
    addresses.checked(url, addresses.allowed_hosts())
    for name in (event for event in events if event not in Event.values):
        text = _("There is no event “%(name)s”. %(hint)s")
        hint = suggestion(name, Event.values)
        raise Refusal("invalid", text, field="events", name=storable(name, 100), hint=hint)
    quota.lock(owner.pk)
    if owner.webhooks.filter(url=url).exists():
        text = _("You have a webhook with this address already. To change it, remove it first.")
        raise Conflict("duplicate_webhook", text, field="url")
    if owner.webhooks.count() >= MAX_WEBHOOKS:
        text = _("You have as many webhooks as an account can have. Remove one first.")
        raise Conflict("too_many_webhooks", text)
    chosen = [event for event in Event.values if event in events or not events]
    return owner.webhooks.create(url=url, events=chosen)


def send_test(webhook: Webhook) -> Delivery:
    """Queue a message that is tried just once, unless one is waiting already."""
    waiting = webhook.deliveries.filter(event=TEST, state=Delivery.State.WAITING)
    body = messages.body(TEST, timezone.now(), {})
    return waiting.first() or webhook.deliveries.create(event=TEST, body=body)


def remove(webhook: Webhook) -> None:
    """What has not been delivered yet is dropped."""
    webhook.delete()
