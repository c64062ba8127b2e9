"""The account, the apps and the hosts."""

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.generics import ListAPIView, RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from batchyard.units import parse_size
from scheduler import keys
from scheduler.allowances import requests
from scheduler.apps.models import App
from scheduler.errors import NotFound
from scheduler.hosts.models import Host
from scheduler.http import problems
from scheduler.submitters.models import Submitter
from submit_api import pagination, parsing
from submit_api.serializers import site as serializers
from submit_api.views.base import SubmitterView


class Me(SubmitterView, RetrieveAPIView):
    """Your account, with its disk usage item by item."""

    serializer_class = serializers.MeSerializer

    def get_object(self) -> Submitter:
        return self.submitter


class QuotaWishSerializer(keys.Keys):
    quota = s.CharField(max_length=100, help_text="The whole quota, such as `50GB`, or in bytes.")
    why = s.CharField(default="", allow_blank=True, max_length=2000)

    def validate_quota(self, typed: str) -> int:
        try:
            return parse_size(typed)
        except ValueError:
            raise s.ValidationError(_("Write a size with its unit, like 500MB or 10GB.")) from None


class AskForQuota(SubmitterView):
    @extend_schema(request=QuotaWishSerializer, responses={201: serializers.QuotaRequestSerializer})
    def post(self, request: Request) -> Response:
        """Ask the admins for a larger disk quota."""
        wish = QuotaWishSerializer.read(parsing.body(request))
        asked = requests.ask(self.submitter, wish["quota"], wish["why"])
        return Response(serializers.QuotaRequestSerializer(asked).data, 201)


class _Apps(SubmitterView):
    queryset = App.objects.none()
    serializer_class = serializers.AppSerializer
    pagination_class = pagination.ByName
    lookup_field = "name"

    def get_queryset(self) -> QuerySet[App]:
        return App.objects.open_to(self.submitter).prefetch_related("labels")


class AppList(_Apps, ListAPIView):
    """The apps that you can use."""


class AppDetail(_Apps, RetrieveAPIView):
    """An app that you can use."""


class HostList(SubmitterView, ListAPIView):
    """The hosts of every pool. A volunteer sees only their own."""

    queryset = Host.objects.none()
    serializer_class = serializers.HostSerializer
    pagination_class = pagination.OldestFirst

    def get_queryset(self) -> QuerySet[Host]:
        return Host.objects.seen_by(self.submitter).with_running()


def no_such_route(request: HttpRequest) -> HttpResponse:
    text = _("The API has no such route. Most end in a slash; /api/v1/docs/ lists them all.")
    return problems.response(NotFound("not_found", text))
