"""The keys of a round."""

from typing import Any

from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from scheduler import keys
from scheduler.batches.spec import FileKeys, JobKeys
from scheduler.cohorts.keys import CohortKeys

MAX_JOBS = 10_000
"""They are stored in one transaction, for which dispatch waits."""
MAX_ITEMS = 1_000_000


@extend_schema_field({"type": ["object", "array", "string", "number", "boolean", "null"]})
class AnyValue(serializers.Field):
    def to_internal_value(self, data: Any) -> Any:
        return data


class Bounded(serializers.ListField):
    """A list that is refused for its length before any item is checked."""

    def run_child_validation(self, data: Any) -> list[Any]:
        if self.max_length and len(data) > self.max_length:
            self.fail("max_length", max_length=self.max_length)
        return data if isinstance(self.child, AnyValue) else super().run_child_validation(data)


class RoundKeys(keys.Keys):
    """Listed ``jobs``, or a map over ``items``. With neither, the round is one job."""

    number = serializers.IntegerField(
        required=False,
        min_value=1,
        max_value=2**31 - 1,
        help_text="From 1. If the batch has this round already, it must be the same.",
    )
    jobs = Bounded(child=JobKeys(), required=False, allow_empty=False, max_length=MAX_JOBS)
    items = Bounded(
        child=AnyValue(allow_null=True), required=False, allow_empty=False, max_length=MAX_ITEMS
    )
    shared = AnyValue(required=False, help_text="What every task of a map finds in shared.json.")
    groups = serializers.IntegerField(
        required=False,
        min_value=1,
        max_value=MAX_JOBS,
        help_text="The tasks to make of the items. Otherwise that follows from the hosts.",
    )
    params = keys.NamedValues(child=keys.ValueField(), required=False, help_text="For each job.")
    files = keys.OneOrMore(child=FileKeys(), required=False, help_text="For each job.")
    needs = CohortKeys(required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if "items" in attrs and "jobs" in attrs:
            text = _("“%(one)s” and “%(other)s” both list the jobs. Keep one of them.")
            raise ValidationError(text % {"one": "items", "other": "jobs"})
        if "items" not in attrs and attrs.keys() & {"shared", "groups"}:
            raise ValidationError(_("“shared” and “groups” belong to a map. Give its “items” too."))
        return attrs
