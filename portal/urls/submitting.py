"""Submitting batches, and letting other people and programs follow them."""

from django.urls import path

from portal.views import submitting

urlpatterns = [
    path("batches/new/", submitting.choose_app, name="app-list"),
    path("batches/new/<slug:app>/", submitting.new_batch, name="batch-new"),
]
