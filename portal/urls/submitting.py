"""Submitting batches, and letting other people and programs follow them."""

from django.urls import path

from portal.views import datasets, sharing, submitting, webhooks

urlpatterns = [
    path("batches/new/", submitting.choose_app, name="app-list"),
    path("batches/new/<slug:app>/", submitting.new_batch, name="batch-new"),
    path("batches/<int:pk>/again/", submitting.again, name="batch-again"),
    path("batches/<int:pk>/sharing/", sharing.share, name="batch-sharing"),
    path("batches/<int:pk>/sharing/<int:group>/stop/", sharing.stop, name="batch-unshare"),
    path("datasets/", datasets.index, name="dataset-list"),
    path("datasets/new/", datasets.new, name="dataset-new"),
    path("datasets/<int:pk>/", datasets.detail, name="dataset"),
    path("datasets/<int:pk>/delete/", datasets.delete, name="dataset-delete"),
    path("webhooks/", webhooks.index, name="webhooks"),
    path("webhooks/<int:pk>/", webhooks.detail, name="webhook"),
    path("webhooks/<int:pk>/test/", webhooks.send_test, name="webhook-test"),
    path("webhooks/<int:pk>/remove/", webhooks.remove, name="webhook-remove"),
]
