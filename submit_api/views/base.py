from functools import cached_property
from typing import Any, cast

from django.shortcuts import get_object_or_404
from rest_framework.generics import GenericAPIView
from rest_framework.parsers import MultiPartParser
from rest_framework.serializers import Serializer

from scheduler.batches.models import Batch
from scheduler.submitters.models import Submitter
from submit_api import parsers


class SubmitterView(GenericAPIView):
    parser_classes = [parsers.Json, parsers.Form, MultiPartParser]
    metadata_class = None  # The OpenAPI description takes the place of OPTIONS.

    @property
    def submitter(self) -> Submitter:
        return cast(Submitter, self.request.user)

    def query(self, shape: type[Serializer]) -> dict[str, Any]:
        """The checked query string."""
        serializer = shape(data=self.request.query_params)
        serializer.is_valid(raise_exception=True)
        return serializer.validated_data


class BatchView(SubmitterView):
    """A route below one batch. Another submitter's is a 404."""

    @cached_property
    def batch(self) -> Batch:
        return get_object_or_404(Batch.objects.owned_by(self.submitter), pk=self.kwargs["id"])
