"""How a batch's big files have passed from host to host."""

from rest_framework.request import Request
from rest_framework.response import Response

from scheduler.relays import reading
from submit_api.serializers.relays import RelaysSerializer
from submit_api.views.base import BatchView


class BatchRelays(BatchView):
    serializer_class = RelaysSerializer

    def get(self, request: Request, id: int) -> Response:
        """The biggest files that the batch's hosts have passed on, and the peers that failed."""
        return Response(self.get_serializer({"files": reading.of_batch(self.batch)}).data)
