"""Every route needs a row in tests/test_access.py. Pages need a sign-in unless they opt out."""

from django.contrib import admin
from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path
from django.views.generic import RedirectView

from portal.views import (
    account,
    batches,
    control,
    health,
    hosts,
    jobs,
    notices,
    results,
    shares,
    submitting,
    tokens,
    usage,
)

_batch = [
    path("", batches.detail, name="batch-detail"),
    path("pause/", control.pause, name="batch-pause"),
    path("resume/", control.resume, name="batch-resume"),
    path("cancel/", control.cancel, name="batch-cancel"),
    path("retry/", control.retry, name="batch-retry"),
    path("keep/", control.keep, name="batch-keep"),
    path("extend/", control.extend, name="batch-extend"),
    path("first/", control.put_first, name="batch-first"),
    path("delete/", control.delete, name="batch-delete"),
    path("jobs/", jobs.find, name="job-find"),
    path("jobs/<int:index>/", jobs.detail, name="job-detail"),
    path("files/<int:file>/", results.output, name="batch-file"),
    path("outputs.zip", results.outputs_zip, name="batch-outputs"),
    path("results.csv", results.results_csv, name="batch-results"),
    path("packages/", results.package_now, name="batch-package"),
    path("packages/<int:number>.zip", results.package_zip, name="package-zip"),
]

urlpatterns = [
    path("", batches.index, name="batch-list"),
    path("batches/", RedirectView.as_view(pattern_name="batch-list"), name="batches"),
    path("batches/new/", submitting.choose_app, name="app-list"),
    path("batches/new/<slug:app>/", submitting.new_batch, name="batch-new"),
    path("batches/<int:pk>/", include(_batch)),
    path("usage/", usage.index, name="usage"),
    path("uploads/<uuid:pk>/delete/", usage.delete_upload, name="upload-delete"),
    path("share/", shares.index, name="share"),
    path("notices/", notices.index, name="notices"),
    path("hosts/", hosts.index, name="hosts"),
    path("hosts/add/", hosts.add, name="host-add"),
    path("hosts/<int:pk>/preferences/", hosts.edit_preferences, name="host-preferences"),
    path("hosts/<int:pk>/revoke/", hosts.revoke, name="host-revoke"),
    path("hosts/tokens/<int:pk>/revoke/", hosts.revoke_token, name="enrolment-token-revoke"),
    path("tokens/", tokens.index, name="tokens"),
    path("tokens/<int:pk>/revoke/", tokens.revoke, name="token-revoke"),
    path("login/", LoginView.as_view(template_name="account/login.html"), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("password/", account.ChangePassword.as_view(), name="password"),
    path("healthz", health.healthz, name="healthz"),
    path("admin/", admin.site.urls),
    path("api/v1/", include("submit_api.urls")),
    path("dispatch/v1/", include("scheduler.dispatch.urls")),
]

handler500 = "scheduler.http.problems.server_error"
