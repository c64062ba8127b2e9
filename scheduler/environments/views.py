from django.http import HttpResponse
from django.utils import timezone
from rest_framework.request import Request

from batchyard.blueprints import BuildOrder, BuildReport
from scheduler.dispatch import messages
from scheduler.dispatch.views import HostView, answer
from scheduler.environments import builds


class Build(HostView):
    """Ask what to build for one of this host's attempts, or say how that has gone."""

    takes, gives = BuildReport, BuildOrder

    def post(self, request: Request, attempt: str) -> HttpResponse:
        report = messages.read(self.body, BuildReport)
        return answer(builds.take(self.host, attempt, report, timezone.now()))
