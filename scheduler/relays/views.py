from django.http import HttpResponse
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from batchyard import relays
from scheduler.dispatch import messages
from scheduler.dispatch.views import HostView, answer
from scheduler.http import rates
from scheduler.relays import endings, joining


class Join(HostView):
    """Ask which peers to read a big file from."""

    takes, gives = relays.Join, relays.Place
    weight = rates.TRANSFER

    def post(self, request: Request) -> HttpResponse:
        asked = messages.read(self.body, relays.Join)
        return answer(joining.join(self.host, asked, timezone.now()))


class Report(HostView):
    """Say how hosts of a relay have got their copies."""

    takes = relays.RelayReport
    weight = rates.TRANSFER

    @extend_schema(responses={204: None})
    def post(self, request: Request, relay: int) -> HttpResponse:
        report = messages.read(self.body, relays.RelayReport)
        endings.take(self.host, relay, report, timezone.now())
        return HttpResponse(status=204)
