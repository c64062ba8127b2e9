"""What hosts have built for a batch, or failed to."""

from rest_framework import serializers as s


class InstalledSerializer(s.Serializer):
    source = s.CharField(help_text="pypi or conda.")  # type: ignore[assignment]
    name = s.CharField()
    version = s.CharField()
    build = s.CharField(help_text="Of a conda package.")


class LockSerializer(s.Serializer):
    platform = s.CharField()
    python = s.CharField(help_text="The version of the hosts' own Python, if that is used.")
    pool = s.CharField(help_text="Of the host that reported it.")
    packages = InstalledSerializer(many=True)
    created_at = s.DateTimeField()


class FailedBuildSerializer(s.Serializer):
    host = s.CharField(source="host.name")
    own_trouble = s.BooleanField(help_text="The cause lies with the host, and not with the file.")
    missing = s.ListField(child=s.CharField(), help_text="Packages that its index lacks.")
    log = s.CharField(help_text="The end of it.")
    ended_at = s.DateTimeField()


class EnvironmentSerializer(s.Serializer):
    file = s.CharField()
    kind = s.CharField(help_text="pip or conda.")
    locks = LockSerializer(many=True, help_text="One for each kind of host that has built it.")
    failures = FailedBuildSerializer(many=True)
