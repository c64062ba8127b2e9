"""The keys of a submission that name an earlier batch."""

import re
from typing import Any

from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from scheduler.keys import Keys
from scheduler.phrases import storable
from scheduler.steps.kinds import StepKind

LAST = "last"


@extend_schema_field({"type": ["integer", "string"], "examples": [12, LAST]})
class BatchField(serializers.Field):
    def to_internal_value(self, data: Any) -> int | str:
        if isinstance(data, list):
            text = _("A step follows one batch. To wait for several, let them follow each other.")
            raise ValidationError(text)
        typed = str(data).strip().removeprefix("#")
        if typed != LAST and not re.fullmatch(r"[0-9]{1,18}", typed):
            text = _("“%(name)s” is no batch. Give an earlier batch's number, or “last”.")
            raise ValidationError(text % {"name": storable(typed, 100)})
        return typed if typed == LAST else int(typed)


class StepKeys(Keys):
    # One of them is a keyword of Python's.
    vars().update({kind: BatchField(required=False) for kind in StepKind.values})
