from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from scheduler.http import downloads
from submit_api.views.base import BatchView


class Provenance(BatchView):
    @extend_schema(responses=OpenApiTypes.OBJECT)
    def get(self, request: Request, id: int) -> HttpResponseBase:
        """What it takes to repeat a batch. Until that has ended, it is a 409, `not_ended`."""
        return downloads.provenance_of(request, self.batch, self.submitter)
