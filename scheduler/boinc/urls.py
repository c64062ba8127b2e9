from django.urls import include, path

from scheduler.boinc import views

urlpatterns = [
    path("boinc/scheduler", views.scheduler, name="boinc-scheduler"),
    path("", include("scheduler.boinc.transfer_urls")),
]
