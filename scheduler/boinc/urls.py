from django.urls import path

from scheduler.boinc import views

urlpatterns = [
    path("boinc/scheduler", views.scheduler, name="boinc-scheduler"),
]
