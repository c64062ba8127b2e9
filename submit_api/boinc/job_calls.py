"""The operations of ``submit_rpc_handler.php`` on jobs."""

from scheduler.batches import control, drafts
from scheduler.formats import xml
from scheduler.formats.xml import Markup
from submit_api.boinc import naming, shapes, templates
from submit_api.boinc.calls import Call
from submit_api.boinc.replies import SUCCESS


def query_job(call: Call) -> list[Markup]:
    number = int(xml.number_of(call.root, "job_id"))
    return shapes.instances(naming.job_with_id(call.submitter, number))


def query_completed_job(call: Call) -> list[Markup]:
    job = naming.job_named(call.submitter, xml.text_of(call.root, "job_name"))
    return [shapes.completed_job(job)]


def abort_jobs(call: Call) -> list[Markup]:
    """If any name is unknown, nothing is aborted."""
    for batch, indexes in naming.jobs_named(call.submitter, call.texts("job_name")).items():
        control.cancel_jobs(batch, indexes, actor=call.submitter)
    return SUCCESS


def get_templates(call: Call) -> list[Markup]:
    if name := xml.text_of(call.root, "app_name"):
        definition, outputs = drafts.open_app(call.submitter, name).version.definition, None
    else:
        job = naming.job_named(call.submitter, xml.text_of(call.root, "job_name"))
        definition = job.batch.version.definition
        outputs = job.batch.plan.recipe.outputs_of(job.params)
    return [templates.written(definition, templates.of(definition, outputs))]
