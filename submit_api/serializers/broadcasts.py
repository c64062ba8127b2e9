"""Broadcasts, and the copies that hosts have of them."""

from django.urls import reverse
from drf_spectacular.utils import inline_serializer
from rest_framework import serializers as s

from scheduler.broadcasts.models import Broadcast, Copy, CopyState
from scheduler.reasons import Reason
from submit_api.serializers.reasons import Explained


class BroadcastSerializer(s.ModelSerializer):
    name = s.CharField()
    pool = s.CharField()
    require = s.CharField(source="requirement")
    sha256 = s.CharField(help_text="Empty until a stream has ended.")
    size = s.IntegerField(help_text="Of a stream, so far.")
    expires_at = s.DateTimeField(source="upload.expires_at")
    upload = s.SerializerMethodField(help_text="Where a stream's bytes go, by tus, until it ends.")
    hosts = inline_serializer(
        "BroadcastHosts",
        {name: s.IntegerField() for name in ("total", *CopyState.values, "received_bytes")},
        source="tally",
    )
    done = s.BooleanField(
        source="is_done", help_text="It is whole, and no online host is fetching it."
    )

    class Meta:
        model = Broadcast
        fields = [
            *("id", "name", "pool", "require", "sha256", "size", "executable"),
            *("created_at", "expires_at", "upload", "hosts", "done"),
        ]

    def get_upload(self, broadcast: Broadcast) -> str | None:
        route = reverse("api:upload", args=[broadcast.upload_id])
        return None if broadcast.sha256 else self.context["request"].build_absolute_uri(route)


class CopySerializer(Explained, s.ModelSerializer):
    host = s.IntegerField(source="host_id")
    name = s.CharField(source="host.name")
    state = s.CharField(source="standing", help_text=f"One of: {', '.join(CopyState.values)}.")

    class Meta:
        model = Copy
        fields = ["host", "name", "state", "reason", "reason_code", "received_bytes", "seconds"]

    def reason_for(self, instance: Copy) -> Reason | None:
        return instance.hindrance
