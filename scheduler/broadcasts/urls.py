from django.urls import path

from scheduler.broadcasts import views

urlpatterns = [
    path("", views.BroadcastList.as_view(), name="broadcasts"),
    path("<int:id>/", views.BroadcastDetail.as_view(), name="broadcast"),
    path("<int:id>/file", views.File.as_view(), name="broadcast-file"),
    path("<int:id>/stream", views.Stream.as_view(), name="broadcast-stream"),
    path("<int:id>/progress/", views.Progress.as_view(), name="broadcast-progress"),
]
