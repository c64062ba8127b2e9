from celery import shared_task
from django.utils import timezone

from portal import mail, webhooks
from scheduler.site import background


@shared_task
def send_mail() -> None:
    with background.claimed("send_mail") as claim:
        if claim:
            mail.send_due(timezone.now(), claim.renew)


@shared_task
def send_webhooks() -> None:
    with background.claimed("send_webhooks") as claim:
        if claim:
            webhooks.send_due(timezone.now(), claim.renew)
