"""The pages of one batch."""

from django.urls import path

from portal.views import batches, control, jobs, results, sharing, submitting
from scheduler.batches.control import pause, resume
from scheduler.steps.feeding import proceed

urlpatterns = [
    path("", batches.detail, name="batch-detail"),
    path("pause/", control.act, {"action": pause}, name="batch-pause"),
    path("resume/", control.act, {"action": resume}, name="batch-resume"),
    path("cancel/", control.cancel, name="batch-cancel"),
    path("close/", control.close, name="batch-close"),
    path("retry/", control.retry, name="batch-retry"),
    path("proceed/", control.act, {"action": proceed}, name="batch-proceed"),
    path("keep/", control.keep, name="batch-keep"),
    path("extend/", control.extend, name="batch-extend"),
    path("first/", control.put_first, name="batch-first"),
    path("delete/", control.delete, name="batch-delete"),
    path("again/", submitting.again, name="batch-again"),
    path("sharing/", sharing.share, name="batch-sharing"),
    path("sharing/<int:group>/stop/", sharing.stop, name="batch-unshare"),
    path("jobs/", jobs.find, name="job-find"),
    path("jobs/<int:index>/", jobs.detail, name="job-detail"),
    path("files/<int:file>/", results.output, name="batch-file"),
    path("outputs.zip", results.outputs_zip, name="batch-outputs"),
    path("results.csv", results.results_csv, name="batch-results"),
    path("provenance.json", results.provenance, name="batch-provenance"),
    path("packages/", results.package_now, name="batch-package"),
    path("packages/<int:number>.zip", results.package_zip, name="package-zip"),
]
