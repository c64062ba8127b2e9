from typing import Any, cast

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from rest_framework.generics import GenericAPIView
from rest_framework.parsers import MultiPartParser
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.serializers import Serializer

from scheduler.batches import jobs
from scheduler.batches.models import Batch, Job
from scheduler.errors import Forbidden, NotFound
from scheduler.files import multipart
from scheduler.submitters import accounts
from scheduler.submitters.models import Submitter
from submit_api import parsers, parsing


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


class Receiving(SubmitterView):
    """A view whose requests may carry files."""

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        with multipart.receiving(request) as self.reception:
            return super().dispatch(request, *args, **kwargs)

    def submission(self) -> Any:
        accounts.require_approved(self.submitter)  # Before any of the body is read.
        return parsing.submission(self.request)


class BatchView(SubmitterView):
    """A route below one batch, which is a 404 to those who may not read it.

    Any method that changes the batch takes a full share, or with ``owner_only`` ownership.
    """

    batch: Batch
    owner_only = False

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.batch = get_object_or_404(Batch.objects.readable_by(self.submitter), pk=kwargs["id"])
        if request.method not in SAFE_METHODS and self.batch.submitter_id != self.submitter.pk:
            self._require_control()

    def job(self, name: str) -> Job:
        if job := jobs.named(self.batch, name):
            return job
        raise NotFound("not_found", _("This batch has no job called “%(name)s”."), name=name[:255])

    def _require_control(self) -> None:
        owner = self.batch.submitter.username
        if self.owner_only:
            text = _("Only the batch's owner, %(owner)s, can do that.")
            raise Forbidden("not_owner", text, owner=owner)
        if not Batch.objects.managed_by(self.submitter).filter(pk=self.batch.pk).exists():
            text = _("This batch is shared with you read-only. Ask %(owner)s to share it in full.")
            raise Forbidden("read_only", text, owner=owner)
