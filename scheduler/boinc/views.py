"""The route that BOINC clients ask for work."""

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from scheduler.formats import xml


@login_not_required
@csrf_exempt
@require_POST
def scheduler(request: HttpRequest) -> HttpResponse:
    return HttpResponse(xml.tag("scheduler_reply", project_is_down=True), "text/xml")
