from typing import cast

from django.http import HttpResponse
from rest_framework.request import Request

from batchyard import wire
from scheduler.dispatch import messages, views
from scheduler.hosts.models import EnrolmentToken
from scheduler.pilots import demand


class Demand(views.HostView):
    """Count the waiting jobs that such a host could run in the token's pool."""

    authentication_classes = [views.EnrolmentAuthentication]
    takes, gives = wire.DemandRequest, wire.Demand

    def post(self, request: Request) -> HttpResponse:
        token = cast(EnrolmentToken, request.auth)
        asked = messages.read_versioned(self.body, wire.DemandRequest)
        return views.answer(demand.of(token, asked.machine, asked.seconds))
