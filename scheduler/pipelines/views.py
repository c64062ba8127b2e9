from django.http import HttpResponse
from django.utils import timezone
from rest_framework.request import Request

from batchyard.stages import Orders, Status
from scheduler.dispatch import messages
from scheduler.dispatch.views import HostView, answer
from scheduler.http import rates
from scheduler.pipelines import statuses


class StageStatus(HostView):
    """Say how a stage of a pipeline stands, and learn what it is to do.

    The code of a 409 is `missing_file` or `not_running`.
    """

    takes, gives = Status, Orders
    weight = rates.TRANSFER

    def post(self, request: Request, attempt: str) -> HttpResponse:
        status = messages.read(self.body, Status)
        return answer(statuses.take(self.host, attempt, status, timezone.now()))
