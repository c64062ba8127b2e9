"""A submitter's webhooks."""

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from scheduler import keys
from scheduler.webhooks import endpoints
from scheduler.webhooks.models import Delivery, Event, Webhook
from submit_api import pagination, parsing
from submit_api.serializers import webhooks as serializers
from submit_api.views.base import SubmitterView


class EndpointSerializer(keys.Keys):
    url = s.CharField(max_length=2000)
    events = keys.OneOrMore(
        child=s.CharField(),
        default=list,
        help_text=f"Any of {', '.join(Event.values)}. None means all.",
    )


class _Webhooks(SubmitterView):
    queryset = Webhook.objects.none()
    serializer_class: type[s.Serializer] = serializers.WebhookSerializer
    lookup_field = "id"

    def get_queryset(self) -> QuerySet[Webhook]:
        return self.submitter.webhooks.all()


class WebhookList(_Webhooks, ListAPIView):
    """Your webhooks."""

    pagination_class = pagination.OldestFirst

    @extend_schema(request=EndpointSerializer, responses={201: serializers.NewWebhookSerializer})
    def post(self, request: Request) -> Response:
        """Add a webhook. The answer has the secret that signs its messages."""
        given = EndpointSerializer.read(parsing.body_with_lists(request))
        webhook = endpoints.add(self.submitter, **given)
        return Response(serializers.NewWebhookSerializer(webhook).data, 201)


class WebhookDetail(_Webhooks):
    def get(self, request: Request, id: int) -> Response:
        return Response(self.get_serializer(self.get_object()).data)

    def delete(self, request: Request, id: int) -> Response:
        """Remove the webhook, and drop what it has not been sent yet."""
        endpoints.remove(self.get_object())
        return Response(status=204)


class DeliveryList(SubmitterView, ListAPIView):
    """The webhook's recent messages, newest first, each with how its last try went."""

    queryset = Delivery.objects.none()
    serializer_class = serializers.DeliverySerializer

    def get_queryset(self) -> QuerySet[Delivery]:
        return self._webhook().deliveries.defer("body")

    @extend_schema(request=None, responses={202: serializers.DeliverySerializer})
    def post(self, request: Request, id: int) -> Response:
        """Send a test message."""
        return Response(self.get_serializer(endpoints.send_test(self._webhook())).data, 202)

    def _webhook(self) -> Webhook:
        return get_object_or_404(self.submitter.webhooks, pk=self.kwargs["id"])
