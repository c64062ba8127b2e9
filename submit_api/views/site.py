"""The account, the apps and the hosts."""

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from rest_framework.generics import ListAPIView, RetrieveAPIView

from scheduler.apps.models import App
from scheduler.errors import NotFound
from scheduler.hosts.models import Host
from scheduler.http import problems
from scheduler.submitters.models import Submitter
from submit_api import pagination
from submit_api.serializers import site as serializers
from submit_api.views.base import SubmitterView


class Me(SubmitterView, RetrieveAPIView):
    """Your account, with its disk usage item by item."""

    serializer_class = serializers.MeSerializer

    def get_object(self) -> Submitter:
        return self.submitter


class _Apps(SubmitterView):
    queryset = App.objects.none()
    serializer_class = serializers.AppSerializer
    pagination_class = pagination.ByName
    lookup_field = "name"

    def get_queryset(self) -> QuerySet[App]:
        return App.objects.open_to(self.submitter)


class AppList(_Apps, ListAPIView):
    """The apps that you can use."""


class AppDetail(_Apps, RetrieveAPIView):
    """An app that you can use."""


class HostList(SubmitterView, ListAPIView):
    """The hosts of every pool."""

    queryset = Host.objects.enrolled().with_running()
    serializer_class = serializers.HostSerializer
    pagination_class = pagination.OldestFirst


def no_such_route(request: HttpRequest) -> HttpResponse:
    text = _("The API has no such route. Most end in a slash; /api/v1/docs/ lists them all.")
    return problems.response(NotFound("not_found", text))
