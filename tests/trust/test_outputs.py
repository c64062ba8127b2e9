"""The server holds a result to its job's outputs, since anyone can run an agent."""

import pytest

from batchyard import wire
from scheduler.batches.models import Plan
from scheduler.errors import NotFound
from tests.factories import FakeHost
from tests.trust.steps import kept, states


@pytest.fixture(params=["volunteer", "checked"])
def start(request, submit):
    """A batch with these outputs, and a host that is not believed, with its job."""

    def start(*outputs):
        checked = request.param == "checked"
        batch = submit(1, "quorum = 2" if checked else 'reach = "foreign"', outputs=outputs)
        host = FakeHost(pool="home" if checked else "foreign")
        return batch, host, *host.take()

    return start


def test_only_declared_outputs_are_kept(start):
    batch, host, work = start("out-{index}", "plots/", "empty/", "*.csv")
    with pytest.raises(NotFound):
        host.report(work, {"other.sh": b"x" * wire.INLINE_BYTES})

    wanted = ["out-1", "plots/a/b", "a.csv"]
    host.finish(work, {name: name.encode() for name in [*wanted, "out-2", "plots2", "other.sh"]})
    assert kept(batch) == [name.encode() for name in wanted]


def test_agents_folder_may_be_empty_without_a_slash(submit):
    batch, host = submit(1, 'reach = "foreign"', outputs=["plots"]), FakeHost(pool="foreign")
    host.finish(*host.take(), {})
    assert states(batch) == ["accepted"]


def test_checked_result_needs_a_file_for_each_name(submit, host):
    batch = submit(outputs=["out"])
    host.finish(*host.take(), {"other.sh": b""})
    reason = batch.jobs.get().tries[0].reason
    assert (reason["code"], reason["detail"]) == ("output_missing", "out")


@pytest.mark.parametrize(
    ("files", "code", "detail"),
    [
        ({"out": b""}, "output_missing", "*.csv"),
        ({"out": b"123456", "a.csv": b"12345"}, "output_too_large", "out"),
        ({"out": b"", "out/a": b"", "a.csv": b""}, "bad_output_name", "out"),
    ],
)
def test_success_that_breaks_its_recipe_is_a_failure(start, files, code, detail):
    batch, host, work = start("out", "*.csv")
    plan = Plan.objects.get()
    Plan.objects.update(stored_recipe=plan.stored_recipe | {"max_output_bytes": 10})

    host.finish(work, files)
    reason = batch.jobs.get().tries[0].reason
    assert (states(batch), kept(batch)) == (["failed"], [])
    assert (reason["code"], reason["detail"]) == (code, detail)
