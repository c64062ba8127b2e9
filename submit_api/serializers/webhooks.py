"""Webhooks, and the messages sent to them."""

from rest_framework import serializers as s

from scheduler.webhooks.models import Delivery, Webhook


class WebhookSerializer(s.ModelSerializer):
    events = s.ListField(child=s.CharField())

    class Meta:
        model = Webhook
        fields = ["id", "url", "events", "created_at"]


class NewWebhookSerializer(WebhookSerializer):
    class Meta(WebhookSerializer.Meta):
        fields = [*WebhookSerializer.Meta.fields, "secret"]


class DeliverySerializer(s.ModelSerializer):
    state = s.CharField(help_text=", ".join(Delivery.State.values))
    reason = s.CharField(source="get_trouble_display")
    reason_code = s.CharField(source="trouble")

    class Meta:
        model = Delivery
        fields = ["id", "event", "created_at", "state", "tries", "status", "reason", "reason_code"]
