from django.contrib import admin
from django.http import HttpResponse
from django.urls import include, path

from portal.views import health

urlpatterns = [
    path("healthz", health.healthz, name="healthz"),
    path("", lambda request: HttpResponse(), name="batch-list"),
    path("usage/", lambda request: HttpResponse(), name="usage"),
    path("notices/", lambda request: HttpResponse(), name="notices"),
    path("login/", lambda request: HttpResponse(), name="login"),
    path("batches/<int:pk>/", lambda request, pk: HttpResponse(), name="batch-detail"),
    path("admin/", admin.site.urls),
    path("api/v1/", include("submit_api.urls")),
    path("dispatch/v1/", include("scheduler.dispatch.urls")),
]
