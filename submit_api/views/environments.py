"""The software that hosts build for a batch."""

from django.utils.translation import gettext as _
from rest_framework.request import Request
from rest_framework.response import Response

from scheduler.environments import records
from scheduler.errors import NotFound
from submit_api.serializers.environments import EnvironmentSerializer
from submit_api.views.base import BatchView


class BatchEnvironment(BatchView):
    serializer_class = EnvironmentSerializer

    def get(self, request: Request, id: int) -> Response:
        """The versions in the batch's environment, and the logs of builds that failed."""
        if not (record := records.of(self.batch)):
            raise NotFound("no_env", _("This batch has no environment."))
        return Response(self.get_serializer(record).data)
