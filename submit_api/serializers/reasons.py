"""Reasons, as the API gives them."""

from typing import Any

from rest_framework import serializers as s

from scheduler.reasons import Reason, in_words


class Explained(s.Serializer):
    """Adds the reason, in the reader's language and as a code. Both are empty if there is none."""

    reason = s.SerializerMethodField()
    reason_code = s.SerializerMethodField()

    def reason_for(self, instance: Any) -> Reason | None:
        return instance.reason

    def get_reason(self, instance: Any) -> str:
        return in_words(self.reason_for(instance))

    def get_reason_code(self, instance: Any) -> str:
        return (self.reason_for(instance) or {}).get("code", "")
