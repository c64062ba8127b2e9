"""Every route needs a row in tests/access_rules.py. Pages need a sign-in unless they opt out."""

from django.contrib import admin
from django.urls import include, path

from portal.views import (
    batch_list,
    datasets,
    health,
    home,
    hosts,
    notices,
    pool_rules,
    shares,
    submitting,
    tokens,
    usage,
    webhooks,
)

urlpatterns = [
    path("", home.index, name="home"),
    path("batches/", batch_list.index, name="batch-list"),
    path("batches/new/", submitting.choose_app, name="app-list"),
    path("batches/new/<slug:app>/", submitting.new_batch, name="batch-new"),
    path("pipelines/new/", submitting.new_pipeline, name="pipeline-new"),
    path("datasets/", datasets.index, name="dataset-list"),
    path("datasets/new/", datasets.new, name="dataset-new"),
    path("datasets/<int:pk>/", datasets.detail, name="dataset"),
    path("datasets/<int:pk>/delete/", datasets.delete, name="dataset-delete"),
    path("webhooks/", webhooks.index, name="webhooks"),
    path("webhooks/<int:pk>/", webhooks.detail, name="webhook"),
    path("webhooks/<int:pk>/test/", webhooks.send_test, name="webhook-test"),
    path("webhooks/<int:pk>/remove/", webhooks.remove, name="webhook-remove"),
    path("", include("portal.accounts.urls")),
    path("", include("portal.translating.urls")),
    path("batches/<int:pk>/", include("portal.urls.batch")),
    path("usage/", usage.index, name="usage"),
    path("usage/request/", usage.ask_for_more, name="quota-request"),
    path("uploads/<uuid:pk>/delete/", usage.delete_upload, name="upload-delete"),
    path("share/", shares.index, name="share"),
    path("notices/", notices.index, name="notices"),
    path("hosts/", hosts.index, name="hosts"),
    path("rules/", pool_rules.index, name="pool-rules"),
    path("hosts/add/", hosts.add, name="host-add"),
    path("hosts/<int:pk>/", hosts.detail, name="host-detail"),
    path("hosts/<int:pk>/preferences/", hosts.edit_preferences, name="host-preferences"),
    path("hosts/<int:pk>/revoke/", hosts.revoke, name="host-revoke"),
    path("hosts/tokens/<int:pk>/revoke/", hosts.revoke_token, name="enrolment-token-revoke"),
    path("tokens/", tokens.index, name="tokens"),
    path("tokens/<int:pk>/revoke/", tokens.revoke, name="token-revoke"),
    path("healthz", health.healthz, name="healthz"),
    path("readyz", health.readyz, name="readyz"),
    path("metrics", health.metrics, name="metrics"),
    path("admin/", admin.site.urls),
    path("api/v1/", include("submit_api.urls")),
    path("dispatch/v1/", include("scheduler.dispatch.urls")),
    path("", include("portal.urls.volunteering")),
    path("", include("submit_api.boinc.urls")),
    path("", include("scheduler.boinc.urls")),
]

handler404 = "scheduler.http.problems.not_found"
handler500 = "scheduler.http.problems.server_error"
