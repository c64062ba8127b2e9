from scheduler.batches.waiting import Explainer
from tests.factories import make_batch, settle

BIG = b"too big to ride in a reply; " * 1000


def make_step(submitter, kind, earlier, **keys):
    step = make_batch(submitter, **{kind: earlier.pk} | keys)
    settle(step)
    return step


def leaving(name="out.txt", failing=()):
    """For `FakeHost.run_all`: each job leaves its own name in a file, or fails."""

    def result(assignment):
        if assignment.job in failing:
            return {"exit_code": 1}
        return {"outputs": {name: assignment.job.encode()} if assignment.outputs else {}}

    return result


def standing(batch):
    """The code of its reason, and whether it is stalled."""
    batch.refresh_from_db()
    explainer = Explainer()
    return (explainer.reason(batch) or {}).get("code"), explainer.steps.is_stalled(batch)


def inputs(reply):
    """Each job's files by name, as they ride in a reply."""
    return {
        job.job: {file.name: reply.contents.get(file.sha256) for file in job.files}
        for job in reply.work
    }
