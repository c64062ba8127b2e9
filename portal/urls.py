from django.contrib import admin
from django.http import HttpResponse
from django.urls import include, path

urlpatterns = [
    path("batches/<int:pk>/", lambda request, pk: HttpResponse(), name="batch-detail"),
    path("admin/", admin.site.urls),
    path("api/v1/", include("submit_api.urls")),
    path("dispatch/v1/", include("scheduler.dispatch.urls")),
]
