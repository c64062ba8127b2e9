from django.urls import path

from scheduler.staging import views

urlpatterns = [
    path("", views.StagingList.as_view(), name="stagings"),
    path("<int:id>/", views.StagingDetail.as_view(), name="staging"),
    path("<int:id>/file", views.File.as_view(), name="staging-file"),
    path("<int:id>/stream", views.Stream.as_view(), name="staging-stream"),
    path("<int:id>/progress/", views.Progress.as_view(), name="staging-progress"),
]
