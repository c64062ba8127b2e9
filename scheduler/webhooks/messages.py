"""What an endpoint is sent, by the Standard Webhooks scheme. It is the same in every language."""

import base64
import hmac
import json
from datetime import UTC, datetime
from typing import Any

from django.conf import settings

from scheduler.batches.models import Batch
from scheduler.webhooks.models import Delivery


def body(event: str, at: datetime, data: dict[str, Any]) -> str:
    timestamp = at.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
    return json.dumps({"type": event, "timestamp": timestamp, "data": data})


def about(batch: Batch) -> dict[str, Any]:
    return {
        "id": batch.pk,
        "name": batch.name,
        "app": batch.app.name,
        "state": batch.state,
        "reason": batch.reason["code"] if batch.reason else None,
        "jobs": batch.counts,
        "url": settings.SITE_URL + batch.get_absolute_url() if settings.SITE_URL else None,
    }


def signed_headers(delivery: Delivery, now: datetime) -> dict[str, str]:
    key = base64.b64decode(delivery.webhook.secret.removeprefix("whsec_"))
    name, seconds = f"msg_{delivery.key.hex}", int(now.timestamp())
    signature = hmac.digest(key, f"{name}.{seconds}.{delivery.body}".encode(), "sha256")
    return {
        "webhook-id": name,
        "webhook-timestamp": str(seconds),
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
