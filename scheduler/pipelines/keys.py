"""The keys of a submission that make it a pipeline."""

from collections.abc import Mapping
from typing import Any

from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import ErrorDetail, ValidationError

from batchyard.stages import MAX_EDGES, MAX_ITEM_BYTES, MAX_STAGES
from batchyard.units import parse_seconds, parse_size
from batchyard.wire import Framing
from scheduler import keys, phrases
from scheduler.phrases import storable

OF_PIPELINES = ("stages", "edges", "save_every")
NEVER = "never"
MAX_WORK_SECONDS = 86400


@extend_schema_field({"type": ["string", "integer"], "examples": ["300kB"]})
class ItemSizeField(serializers.Field):
    def to_internal_value(self, data: Any) -> Any:
        try:
            size = parse_size(str(data)[:100])
        except ValueError:
            size = 0
        if not 0 < size <= MAX_ITEM_BYTES:
            raise ValidationError(self.advice() % {"most": phrases.size(MAX_ITEM_BYTES)})
        return size

    def advice(self) -> str:
        return _("Write an item's size like 200B or 300kB. It can be up to %(most)s.")


@extend_schema_field({"type": ["string", "integer"], "examples": ["lines", "sized", 921600]})
class ItemsField(ItemSizeField):
    """Gives the framing, and the bytes of an item if they are fixed."""

    def to_internal_value(self, data: Any) -> tuple[Framing, int]:
        if (word := str(data).strip().lower()) in (Framing.LINES, Framing.SIZED):
            return Framing(word), 0
        return Framing.FIXED, super().to_internal_value(data)

    def advice(self) -> str:
        return _("Write “lines”, “sized”, or the exact bytes of each item, up to %(most)s.")


@extend_schema_field({"type": ["string", "number"], "examples": ["5ms"]})
class WorkField(serializers.Field):
    def to_internal_value(self, data: Any) -> float:
        try:
            seconds = parse_seconds(str(data)[:100])
        except ValueError:
            seconds = -1
        if not 0 <= seconds <= MAX_WORK_SECONDS:
            raise ValidationError(_("Write the time for one item, like 200us, 5ms or 2s."))
        return seconds


class SaveEveryField(keys.DurationField):
    def to_internal_value(self, data: Any) -> int:
        try:
            return 0 if str(data).strip().lower() == NEVER else super().to_internal_value(data)
        except ValidationError:
            raise ValidationError(_("Write a time like 30s or 10m, or “never”.")) from None


def _name(**options: Any) -> serializers.CharField:
    return serializers.CharField(max_length=200, **options)


class SectionKeys(keys.Keys):
    """TOML puts a key of the whole submission here if it is written too far down."""

    def _unknown(self, key: str) -> ErrorDetail:
        if key not in self.root.fields:  # type: ignore[attr-defined]
            return super()._unknown(key)
        text = _("“%(key)s” is for the whole pipeline. Move it above the file's first [section].")
        return ErrorDetail(text % {"key": key}, "unknown_key")


class StageKeys(SectionKeys):
    """For a need that is left out, the batch's holds."""

    name = _name(required=False, help_text="Where the stages are a list.")
    command = keys.CommandField()
    outputs = keys.OneOrMore(child=serializers.CharField(), required=False, max_length=1000)
    items = ItemsField(required=False, help_text="How what it writes divides into items.")
    work = WorkField(required=False, help_text="An estimate, for each item.")
    deal = serializers.BooleanField(required=False, help_text="Each item goes to just one edge.")
    live = serializers.BooleanField(required=False, help_text="It cannot give its items again.")
    host = _name(required=False, allow_blank=True)
    beside = keys.OneOrMore(child=_name(), required=False, max_length=MAX_STAGES)
    require = keys.NeedsKeys._declared_fields["require"]
    cpus = keys.NeedsKeys._declared_fields["cpus"]
    memory = keys.NeedsKeys._declared_fields["memory"]
    disk = keys.NeedsKeys._declared_fields["disk"]
    gpus = keys.NeedsKeys._declared_fields["gpus"]
    time_limit = keys.NeedsKeys._declared_fields["time_limit"]


class EdgeKeys(SectionKeys):
    """With several stages at an end, it stands for an edge from or to each."""

    vars().update(  # One of them is a keyword of Python's.
        {
            end: keys.OneOrMore(child=_name(), allow_empty=False, max_length=MAX_STAGES)
            for end in ("from", "to")
        }
    )
    from_pipe = _name(required=False, allow_blank=True, help_text="In place of standard output.")
    to_pipe = _name(required=False, allow_blank=True, help_text="In place of standard input.")
    size = ItemSizeField(required=False, help_text="An estimate, for each item.")

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if isinstance(data, list) and len(data) == 2:
            data = dict(zip(("from", "to"), data, strict=True))
        if not isinstance(data, Mapping):
            raise ValidationError({"from": [_('Write an edge as {from = "read", to = "count"}.')]})
        return super().to_internal_value(data)


class StagesField(serializers.DictField):
    """Stages by name, or a list of stages that each have a ``name``."""

    child = StageKeys()

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if isinstance(data, Mapping | list) and len(data) > MAX_STAGES:
            text = _("A pipeline can have at most %(most)d stages. Let each do more.")
            raise ValidationError(text % {"most": MAX_STAGES})
        stages = _by_name(data) if isinstance(data, list) else data
        is_table = isinstance(stages, Mapping) and len(stages) > 0
        if not is_table or not all(isinstance(stage, Mapping) for stage in stages.values()):
            raise _shapeless()
        for name, stage in stages.items():
            if str(stage.get("name") or name) != name:
                text = _("The stage “%(stage)s” has a second name. Leave its “name” out.")
                raise ValidationError(text % {"stage": storable(name, 100)})
        return super().to_internal_value(stages)


def _by_name(listed: list[Any]) -> dict[str, Any]:
    stages = {}
    for number, stage in enumerate(listed, 1):
        if not isinstance(stage, Mapping):
            raise _shapeless()
        if not (name := str(stage.get("name") or "")):
            raise ValidationError(_("Give stage number %(number)d a “name”.") % {"number": number})
        if name in stages:
            text = _("Two stages are called “%(stage)s”. Rename one.")
            raise ValidationError(text % {"stage": storable(name, 100)})
        stages[name] = stage
    return stages


def _shapeless() -> ValidationError:
    return ValidationError(_("Give each stage a section such as [stages.read], with a “command”."))


class EdgesField(keys.OneOrMore):
    child = EdgeKeys()

    def to_internal_value(self, data: Any) -> list[Any]:
        if not (isinstance(data, list) and len(data) > MAX_EDGES):
            edges = super().to_internal_value(data)
            if sum(len(edge["from"]) * len(edge["to"]) for edge in edges) <= MAX_EDGES:
                return edges
        text = _("A pipeline can have at most %(most)d edges. Merge streams in fewer stages.")
        raise ValidationError(text % {"most": MAX_EDGES})


class PipelineKeys(keys.Keys):
    stages = StagesField(required=False, help_text="By name. They make the batch a pipeline.")
    edges = EdgesField(required=False)
    save_every = SaveEveryField(required=False, help_text="A time, or `never`.")
