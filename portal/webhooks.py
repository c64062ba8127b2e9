"""Sending webhooks side by side, so that an endpoint which hangs holds up only its own."""

import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from datetime import datetime, timedelta

from django.utils import timezone

from scheduler.errors import Refusal
from scheduler.webhooks import addresses, deliveries, messages, posting
from scheduler.webhooks.models import Delivery
from scheduler.webhooks.posting import Answer

THREADS = 64
LOOK_SECONDS = 0.5


def send_due(now: datetime, renew: Callable[[], None] = lambda: None) -> None:
    """Deliver what is due, and whatever falls due while any delivery is under way."""
    began = time.monotonic()

    def clock() -> datetime:
        return now + timedelta(seconds=time.monotonic() - began)

    sending: dict[Future[Answer], Delivery] = {}
    with ThreadPoolExecutor(THREADS) as threads:
        while True:
            deliveries.queue_new_events(clock())
            busy = [delivery.webhook_id for delivery in sending.values()]
            for delivery in deliveries.next_due(clock(), busy=busy):
                sending[threads.submit(_send, delivery, addresses.allowed_hosts())] = delivery
            if not sending:
                return
            for ended in wait(sending, LOOK_SECONDS, FIRST_COMPLETED).done:
                deliveries.record(sending.pop(ended), ended.result(), clock())
            renew()


def _send(delivery: Delivery, hosts: list[str]) -> Answer:
    """This runs in a thread, which leaves the database alone."""
    try:
        address = addresses.checked(delivery.webhook.url, hosts)
    except Refusal:
        return Answer(trouble=Delivery.Trouble.NOT_ALLOWED)
    headers = messages.signed_headers(delivery, timezone.now())
    return posting.post(address, headers, delivery.body.encode())
