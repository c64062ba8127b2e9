"""The pages that BOINC's submission clients post to."""

from collections.abc import Mapping

from django.contrib.auth.decorators import login_not_required
from django.db.models import Sum
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.csrf import csrf_exempt

from scheduler.batches.models import JOBS_WAITING, Batch
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.http import problems
from submit_api.boinc import batch_calls, file_calls, job_calls, replies, shapes
from submit_api.boinc.calls import Call, Operation

BATCH_OPERATIONS: dict[str, Operation] = {
    "ping": batch_calls.ping,
    "create_batch": batch_calls.create_batch,
    "submit_batch": batch_calls.submit_batch,
    "estimate_batch": batch_calls.estimate_batch,
    "query_batches": batch_calls.query_batches,
    "query_batch": batch_calls.query_batch,
    "query_batch2": batch_calls.query_batch2,
    "abort_batch": batch_calls.abort_batch,
    "retire_batch": batch_calls.retire_batch,
    "set_expire_time": batch_calls.set_expire_time,
    "query_job": job_calls.query_job,
    "query_completed_job": job_calls.query_completed_job,
    "abort_jobs": job_calls.abort_jobs,
    "get_templates": job_calls.get_templates,
}
FILE_OPERATIONS: dict[str, Operation] = {
    "query_files": file_calls.query_files,
    "upload_files": file_calls.upload_files,
}


def _answer(
    request: HttpRequest, operations: Mapping[str, Operation], *, takes_files: bool = False
) -> HttpResponseBase:
    with Call(request, operations) as call:
        try:
            children = call.run(takes_files=takes_files)
        except Exception as error:
            if not (refusal := problems.as_refusal(error)):
                raise
            return replies.failure(call.name, refusal)
    return replies.success(call.name, children)


@csrf_exempt
@login_not_required
def submit_rpc_handler(request: HttpRequest) -> HttpResponseBase:
    return _answer(request, BATCH_OPERATIONS)


@csrf_exempt
@login_not_required
def job_file(request: HttpRequest) -> HttpResponseBase:
    return _answer(request, FILE_OPERATIONS, takes_files=True)


@csrf_exempt
@login_not_required
def server_status(request: HttpRequest) -> HttpResponseBase:
    """The whole site's counts. Results are stored as they come, so three are always 0."""
    if "counts" not in request.GET:
        return redirect("/")
    reported = Attempt.objects.filter(state=AttemptState.REPORTED)
    counts = shapes.elements(
        **Batch.objects.active().aggregate(results_ready_to_send=Sum(JOBS_WAITING, default=0)),
        results_in_progress=Attempt.objects.filter(state=AttemptState.RUNNING).count(),
        results_need_file_delete=0,
        wus_need_validate=reported.values("job").distinct().count(),
        wus_need_assimilate=0,
        wus_need_file_delete=0,
    )
    return replies.success("job_counts", counts)
