from django.urls import path

from scheduler.boinc import tickets, transfer_views

urlpatterns = [
    path(f"{tickets.DOWNLOAD}/<str:sha256>", transfer_views.download, name="boinc-download"),
    path(f"{tickets.UPLOAD}/<int:slot>", transfer_views.upload, name="boinc-upload"),
]
