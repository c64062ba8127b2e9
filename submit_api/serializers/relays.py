"""A big file's way from host to host."""

from rest_framework import serializers as s

from batchyard.relays import PeerFault
from scheduler.relays.models import LinkState


class HostCopySerializer(s.Serializer):
    host = s.CharField(source="host.name")
    state = s.CharField(help_text=f"One of {', '.join(LinkState.values)}.")
    sender = s.CharField(
        source="sender.name", allow_null=True, help_text="Its last source. Null for the server."
    )
    seconds = s.FloatField(allow_null=True, help_text="Null until the relay's report has come.")
    from_peers = s.IntegerField(help_text="Bytes.")
    from_server = s.IntegerField(help_text="Bytes.")


class SetbackSerializer(s.Serializer):
    host = s.CharField(help_text="The peer that was given up.")
    receiver = s.CharField(help_text="The host that was reading from it.")
    fault = s.CharField(help_text=f"One of {', '.join(PeerFault)}.")
    offset = s.IntegerField()
    reason = s.CharField(source="__str__")


class JourneySerializer(s.Serializer):
    name = s.CharField()
    sha256 = s.CharField(help_text="Empty for a stream.")
    size = s.IntegerField(allow_null=True)
    hosts = s.IntegerField(help_text="Those that listen for peers, and have asked for it.")
    arrived = s.IntegerField()
    from_peers = s.IntegerField(help_text="Bytes, of all those hosts.")
    from_server = s.IntegerField(help_text="Bytes, of all those hosts.")
    seconds = s.FloatField(allow_null=True, help_text="The longest that a host took.")
    copies = HostCopySerializer(source="links", many=True, help_text="In the relay's order.")
    setbacks = SetbackSerializer(many=True)


class RelaysSerializer(s.Serializer):
    files = JourneySerializer(many=True)
