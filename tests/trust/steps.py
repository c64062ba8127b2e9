"""What the tests of quorums have hosts do, and look at afterwards."""

from batchyard import wire
from scheduler.batches import why
from scheduler.dispatch.models import Output
from scheduler.hosts import enrolling
from scheduler.site.models import SiteSettings
from tests.factories import FakeHost


def answer(host, data=b"right", **fields):
    """Have the host take one job, and return ``data`` for it."""
    [work] = host.take(now=fields.get("now"))
    host.finish(work, {"out": data}, **fields)


def states(batch):
    return [attempt.state for attempt in batch.jobs.get(index=0).tries]


def kept(batch):
    """The contents of the outputs that are stored."""
    outputs = Output.objects.filter(attempt__job__batch=batch, kind="output")
    return [b"".join(output.chunks()) for output in outputs.order_by("pk")]


def reasons(batch):
    """The codes of why the batch waits, and its first job."""
    batch.refresh_from_db()
    found = why.explain(batch, batch.jobs.get(index=0))
    return found.reason and found.reason["code"], found.job_reason["code"]


def sibling_of(host):
    """Another host that enrolled with the same token."""
    sibling = FakeHost.__new__(FakeHost)
    sibling.machine, sibling.held = wire.Machine("sibling", host.machine.platform, 8, 10**10), {}
    sibling.row, sibling.credential = enrolling.enrol(host.row.token, sibling.machine)
    return sibling


def set_rules(**rules):
    SiteSettings.objects.update_or_create(pk=1, defaults={"changed_rules": rules})
