"""How a pipeline is flowing."""

from django.utils.translation import gettext as _
from rest_framework.request import Request
from rest_framework.response import Response

from scheduler.errors import NotFound
from scheduler.pipelines.reading import PipelineReport
from submit_api.serializers.pipelines import PipelineSerializer
from submit_api.views.base import BatchView


class BatchPipeline(BatchView):
    serializer_class = PipelineSerializer

    def get(self, request: Request, id: int) -> Response:
        """Each stage's host and rate, each edge's rate, and the bottleneck."""
        if not self.batch.is_pipeline:
            raise NotFound("no_pipeline", _("This batch has no stages, so it is not a pipeline."))
        return Response(self.get_serializer(PipelineReport(self.batch)).data)
