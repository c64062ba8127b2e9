from django.urls import URLPattern, URLResolver, include, path, re_path
from drf_spectacular.views import SpectacularJSONAPIView

from scheduler.dispatch import views
from scheduler.environments.views import Build
from scheduler.pipelines.views import StageStatus
from scheduler.relays import views as relays

app_name = "dispatch"

_routes: list[URLPattern | URLResolver] = [
    path("enrol/", views.Enrol.as_view(), name="enrol"),
    path("sync/", views.Sync.as_view(), name="sync"),
    path("", include("scheduler.pilots.urls")),
    path("wait/", views.Wait.as_view(), name="wait"),
    path("attempts/<slug:attempt>/inputs/<slug:sha256>", views.Input.as_view(), name="input"),
    path(
        "attempts/<slug:attempt>/outputs/<slug:sha256>", views.OutputUpload.as_view(), name="output"
    ),
    path("attempts/<slug:attempt>/checkpoint/", views.Checkpoint.as_view(), name="checkpoint"),
    path("attempts/<slug:attempt>/environment/", Build.as_view(), name="environment"),
    path("attempts/<slug:attempt>/stage/", StageStatus.as_view(), name="stage"),
    path("relays/", relays.Join.as_view(), name="join"),
    path("relays/<int:relay>/report/", relays.Report.as_view(), name="relay-report"),
    path("broadcasts/", include("scheduler.broadcasts.urls")),
    re_path(
        r"^attempts/(?P<attempt>[-\w]+)/transfers/(?P<sha256>[0-9a-f]{64})\Z",
        views.OutputTransfer.as_view(),
        name="transfer",
    ),
]
_schema = SpectacularJSONAPIView.as_view(
    patterns=[path("dispatch/v1/", include(_routes))],
    custom_settings={"TITLE": "Batchyard's dispatch API"},
    authentication_classes=[],
)

urlpatterns = [*_routes, path("schema/", _schema, name="schema")]
