from django.contrib.auth.decorators import login_not_required
from django.urls import URLPattern, URLResolver, include, path, re_path
from django.views.decorators.csrf import csrf_exempt
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

from scheduler.batches import control
from scheduler.rounds import closing
from scheduler.steps import feeding
from submit_api.views import (
    batches,
    broadcasts,
    datasets,
    environments,
    outcomes,
    pipelines,
    provenance,
    relays,
    results,
    rounds,
    scheduling,
    sharing,
    site,
    timing,
    uploads,
    webhooks,
)

app_name = "api"

_batch = [
    path("", batches.BatchDetail.as_view(), name="batch"),
    path("pause/", batches.BatchAction.as_view(act=control.pause), name="batch-pause"),
    path("resume/", batches.BatchAction.as_view(act=control.resume), name="batch-resume"),
    path("cancel/", batches.BatchAction.as_view(act=control.cancel), name="batch-cancel"),
    path("close/", batches.BatchAction.as_view(act=closing.close), name="batch-close"),
    path("rounds/", rounds.RoundList.as_view(), name="rounds"),
    path("rounds/preview/", rounds.RoundPreview.as_view(), name="round-preview"),
    path("timing/", timing.Timing.as_view(), name="timing"),
    path("timing/rounds/", timing.RoundTimeList.as_view(), name="round-times"),
    path("proceed/", batches.BatchAction.as_view(act=feeding.proceed), name="batch-proceed"),
    path("retry/", batches.Retry.as_view(), name="batch-retry"),
    path("keep/", batches.Keep.as_view(), name="batch-keep"),
    path("extend/", scheduling.Extend.as_view(), name="batch-extend"),
    path("priority/", scheduling.Priority.as_view(), name="batch-priority"),
    path("sharing/", sharing.Sharing.as_view(), name="batch-sharing"),
    path("why/", scheduling.Why.as_view(), name="batch-why"),
    path("events/", batches.EventList.as_view(), name="events"),
    path("failures/", outcomes.FailureList.as_view(), name="failures"),
    path("environment/", environments.BatchEnvironment.as_view(), name="environment"),
    path("pipeline/", pipelines.BatchPipeline.as_view(), name="pipeline"),
    path("relays/", relays.BatchRelays.as_view(), name="relays"),
    path("trial/", outcomes.Trial.as_view(), name="trial"),
    path("attempts/<int:attempt>/log/", outcomes.Log.as_view(), name="log"),
    path("jobs/", results.JobList.as_view(), name="jobs"),
    path("jobs/<str:name>/", results.JobDetail.as_view(), name="job"),
    path("results/", results.ResultList.as_view(), name="results"),
    path("files/<int:file>/", results.File.as_view(), name="batch-file"),
    path("outputs.zip", results.OutputsZip.as_view(), name="outputs-zip"),
    path("results.csv", results.ResultsCsv.as_view(), name="results-csv"),
    path("provenance.json", provenance.Provenance.as_view(), name="provenance"),
    path("packages/", results.PackageList.as_view(), name="packages"),
    path("packages/<int:number>.zip", results.PackageZip.as_view(), name="package-zip"),
]
_routes: list[URLPattern | URLResolver] = [
    path("me/", site.Me.as_view(), name="me"),
    path("me/share/", scheduling.Share.as_view(), name="share"),
    path("me/quota-request/", site.AskForQuota.as_view(), name="quota-request"),
    path("apps/", site.AppList.as_view(), name="apps"),
    path("apps/<slug:name>/", site.AppDetail.as_view(), name="app"),
    path("hosts/", site.HostList.as_view(), name="hosts"),
    path("uploads/", uploads.UploadList.as_view(), name="uploads"),
    path("uploads/<uuid:id>", uploads.UploadDetail.as_view(), name="upload"),
    path("datasets/", datasets.DatasetList.as_view(), name="datasets"),
    path("datasets/<int:id>/", datasets.DatasetDetail.as_view(), name="dataset"),
    path("datasets/<int:id>/files/", datasets.DatasetFiles.as_view(), name="dataset-files"),
    path(
        "datasets/<int:id>/versions/<int:number>/",
        datasets.DatasetVersionDetail.as_view(),
        name="dataset-version",
    ),
    path("broadcasts/", broadcasts.BroadcastList.as_view(), name="broadcasts"),
    path("broadcasts/<int:id>/", broadcasts.BroadcastDetail.as_view(), name="broadcast"),
    path("broadcasts/<int:id>/hosts/", broadcasts.CopyList.as_view(), name="broadcast-hosts"),
    path("broadcasts/<int:id>/relays/", broadcasts.Relays.as_view(), name="broadcast-relays"),
    path("webhooks/", webhooks.WebhookList.as_view(), name="webhooks"),
    path("webhooks/<int:id>/", webhooks.WebhookDetail.as_view(), name="webhook"),
    path("webhooks/<int:id>/deliveries/", webhooks.DeliveryList.as_view(), name="deliveries"),
    path("batches/", batches.BatchList.as_view(), name="batches"),
    path("batches/preview/", batches.Preview.as_view(), name="preview"),
    path("batches/<int:id>/", include(_batch)),
]
_schema = SpectacularJSONAPIView.as_view(patterns=[path("api/v1/", include(_routes))])

urlpatterns = [
    *_routes,
    path("schema/", _schema, name="schema"),
    path("docs/", SpectacularSwaggerSplitView.as_view(url_name="api:schema"), name="docs"),
    re_path("", csrf_exempt(login_not_required(site.no_such_route)), name="no-such-route"),
]
