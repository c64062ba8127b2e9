"""Checking the keys that people write, in batch.toml, app.toml or a request."""

import math
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import ErrorDetail, ValidationError
from rest_framework.settings import api_settings

from batchyard.units import parse_duration, parse_size
from scheduler.apps.params import Value, as_text
from scheduler.errors import FaultList, Refusal, suggestion
from scheduler.hosts import vetting
from scheduler.hosts.models import Pool
from scheduler.phrases import gettext as _
from scheduler.phrases import storable

MAX_VALUE_LENGTH = 100_000


class Keys(serializers.Serializer):
    """A serializer that refuses a key which it does not know, and offers the nearest."""

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if isinstance(data, Mapping):
            if unknown := [key for key in data if key not in self.fields]:
                raise ValidationError({key: [self._unknown(key)] for key in unknown[:20]})
            data = {key: value for key, value in data.items() if value is not None}
        return super().to_internal_value(data)

    def _unknown(self, key: str) -> ErrorDetail:
        text = _("There is no key “%(key)s”.") % {"key": storable(key, 100)}
        return ErrorDetail(f"{text} {suggestion(key, self.fields)}", "unknown_key")

    @classmethod
    def read(cls, data: Any) -> dict[str, Any]:
        """The checked values, or a refusal that names each key at fault."""
        serializer = cls(data=data)
        if not serializer.is_valid():
            with FaultList() as faults:
                for refusal in refusals_in(serializer.errors):
                    faults.add(refusal)
        return serializer.validated_data


def refusals_in(errors: Any, path: str = "") -> Iterator[Refusal]:
    """Flatten a serializer's nested errors. Items of a list are counted from 1."""
    if isinstance(errors, ErrorDetail):
        known = errors.code != "unknown_key"
        nested = "." in path
        text = _("%(place)s: %(fault)s") if path and (known or nested) else "%(fault)s"
        code = "invalid" if known else "unknown_key"
        yield Refusal(code, text, field=path, place=path, fault=str(errors))
        return
    for key, inner in errors.items() if isinstance(errors, Mapping) else enumerate(errors):
        if isinstance(inner, ErrorDetail) or key == api_settings.NON_FIELD_ERRORS_KEY:
            yield from refusals_in(inner, path)
        else:
            step = str(key + 1) if isinstance(key, int) else storable(key, 100)
            yield from refusals_in(inner, f"{path}.{step}" if path else step)


def value_fault(value: object) -> str:
    """What keeps something from being a parameter's value, if anything."""
    if not isinstance(value, Value) or (isinstance(value, float) and not math.isfinite(value)):
        return _("A value must be text, a number, true or false.")
    if isinstance(value, str) and storable(value, MAX_VALUE_LENGTH) != value:
        return _("A value cannot hold a NUL character or be over 100,000 characters long.")
    return ""


@extend_schema_field({"type": ["string", "number", "boolean"]})
class ValueField(serializers.Field):
    def to_internal_value(self, data: Any) -> Value:
        if fault := value_fault(data):
            raise ValidationError(fault)
        return data

    def to_representation(self, value: Value) -> Value:
        return value


@extend_schema_field({"type": "string"})
class ArgumentField(ValueField):
    """Text exactly as typed."""

    def to_internal_value(self, data: Any) -> str:
        return as_text(super().to_internal_value(data))


class OneOrMore(serializers.ListField):
    """A list, for which a lone item will do."""

    def to_internal_value(self, data: Any) -> list[Any]:
        return super().to_internal_value(data if isinstance(data, list) else [data])


class NamedValues(serializers.DictField):
    def to_internal_value(self, data: Any) -> dict[str, Any]:
        values = super().to_internal_value(data)
        if len(values) > 1000 or any(not key or storable(key, 200) != key for key in values):
            raise ValidationError(_("Give at most 1,000 names, each of 1 to 200 characters."))
        return values


class CommandField(serializers.ListField):
    """A list of arguments, or one line that is split as a shell would and never run by one."""

    child = ArgumentField()

    def to_internal_value(self, data: Any) -> list[str]:
        if isinstance(data, str):
            try:
                data = shlex.split(data)
            except ValueError as error:
                raise ValidationError(_("A quote is opened and never closed.")) from error
        command = super().to_internal_value(data)
        if not command or not command[0].strip():
            raise ValidationError(_("Name the program to run."))
        return command


@extend_schema_field({"type": ["string", "integer"], "examples": ["2GB"]})
class MemoryField(serializers.Field):
    def to_internal_value(self, data: Any) -> int:
        try:
            size = parse_size(str(data)[:100])
        except ValueError:
            size = 0
        if not 1_000_000 <= size < 2**60:  # A bare 512 is surely not meant as bytes.
            raise ValidationError(self.advice())
        return size

    def advice(self) -> str:
        return _("Write the memory with its unit, like 500MB or 2GB.")


class DiskField(MemoryField):
    def advice(self) -> str:
        return _("Write the disk space with its unit, like 500MB or 20GB.")


@extend_schema_field({"type": ["string", "integer"], "examples": ["10m"]})
class DurationField(serializers.Field):
    def to_internal_value(self, data: Any) -> int:
        try:
            seconds = parse_duration(str(data))
        except (ValueError, OverflowError):
            seconds = 0
        if not 0 < seconds <= 366 * 86400:
            raise ValidationError(_("Write a time of up to a year, like 90s, 10m or 1h30m."))
        return seconds


class WordField(serializers.ChoiceField):
    """One of a few words, in any letter case."""

    def to_internal_value(self, data: Any) -> str:
        word = str(data).strip().lower()
        if word not in self.choices:
            text = _("“%(word)s” is not known here.") % {"word": storable(str(data), 100)}
            raise ValidationError(f"{text} {suggestion(word, self.choices)}")
        return word


class RequirementField(serializers.CharField):
    def to_internal_value(self, data: Any) -> str:
        text = super().to_internal_value(data)
        if fault := vetting.fault(text):
            raise ValidationError(fault)
        return text


class NeedsKeys(Keys):
    """What each job needs: set by an app, and overridden by a batch."""

    NAMES = (
        *("cpus", "memory_bytes", "disk_bytes", "gpus", "runtime_seconds", "time_limit_seconds"),
        *("resumable", "requirement", "reach", "network", "warm", "image", "vm", "env"),
    )

    cpus = serializers.IntegerField(min_value=1, max_value=100_000, required=False)
    memory = MemoryField(source="memory_bytes", required=False)
    disk = DiskField(source="disk_bytes", required=False)
    gpus = serializers.IntegerField(min_value=0, max_value=1000, required=False)
    runtime = DurationField(source="runtime_seconds", required=False)
    time_limit = DurationField(source="time_limit_seconds", required=False)
    resumable = OneOrMore(child=serializers.CharField(), max_length=100, required=False)
    require = RequirementField(source="requirement", allow_blank=True, required=False)
    reach = WordField(Pool.choices, required=False)
    network = serializers.BooleanField(required=False)
    warm = serializers.BooleanField(required=False)
    image = serializers.CharField(max_length=1000, allow_blank=True, required=False)
    vm = serializers.CharField(max_length=1000, allow_blank=True, required=False)
    env = serializers.CharField(max_length=1000, allow_blank=True, required=False)
