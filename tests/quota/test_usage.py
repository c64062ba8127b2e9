import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from scheduler.batches import control, deleting
from scheduler.batches.models import Batch
from scheduler.files import uploads
from scheduler.packages import building
from scheduler.site import invariants
from scheduler.submitters import usage
from tests.api.calls import BATCHES, BIG, begin_upload, noise, refusal, sha256, submit, used
from tests.factories import FakeHost, make_batch, settle


def test_usage_is_exact_and_itemised(api, submitter, host):
    batch = make_batch(submitter, files=[("a", noise(BIG)), ("b", b"12345")], outputs=["o"])
    host.run_all(lambda job: {"outputs": {"o": b"x" * 70}, "stdout": b"hi", "stderr": b"!"})
    settle()
    begin_upload(api, 900, filename="half.dat")

    me = api.get("/api/v1/me/").json()

    filled = [{key: value for key, value in row.items() if value} for row in me["usage"]]
    assert me["used_bytes"] == used(submitter) == BIG + 978
    assert filled == [
        {"kind": "batch", "id": str(batch.pk), "name": batch.name}
        | {"input_bytes": BIG + 5, "output_bytes": 70, "log_bytes": 3}
        | {"bytes": BIG + 78, "frees_bytes": BIG + 78},
        {"kind": "upload", "id": str(submitter.uploads.get().pk), "name": "half.dat"}
        | {"upload_bytes": 900, "bytes": 900, "frees_bytes": 900},
    ]


@pytest.mark.parametrize("size", [10, BIG])
def test_a_shared_file_counts_once_and_is_freed_with_its_last_batch(submitter, size):
    first, second = (make_batch(submitter, files=[(n, noise(size))]) for n in ("a", "b"))

    assert [(i.bytes, i.frees_bytes) for i in usage.itemise(submitter)] == [(size, 0), (0, 0)]
    deleting.delete(first)
    assert [(i.bytes, i.frees_bytes) for i in usage.itemise(submitter)] == [(size, size)]
    deleting.delete(second)
    assert used(submitter) == 0


def test_knowing_a_hash_grants_nothing_and_tells_nothing(api, submitter, outsider):
    secret = noise(BIG)
    make_batch(outsider, files=[("secret", secret)])
    body = {"command": ["true"], "files": [{"name": "a", "sha256": sha256(secret), "size": BIG}]}

    preview = api.post(f"{BATCHES}preview/", body, format="json").json()

    assert (preview["missing"], preview["charged_bytes"]) == ([sha256(secret)], BIG)
    assert refusal(submit(api, **body)) == (400, "missing_file")
    assert refusal(submit(api, table=body["files"][0])) == (400, "missing_file")
    make_batch(submitter, files=[("own copy", secret)])
    assert used(submitter) == used(outsider) == BIG


CONTENTS = st.sampled_from([b"", b"a", b"bcd", noise(BIG, 1), noise(BIG + 1, 2)])
PICK = st.integers(0, 5)
STEPS = st.one_of(
    st.tuples(st.just("upload"), CONTENTS, st.booleans()),
    st.tuples(st.just("submit"), st.lists(CONTENTS, max_size=3)),
    st.tuples(st.just("work"), CONTENTS, st.sampled_from([0, 1, None])),
    st.tuples(st.sampled_from(["package", "cancel", "delete"]), PICK),
)


class Story:
    def __init__(self, submitter):
        self.submitter, self.host = submitter, FakeHost()

    def upload(self, data, whole):
        begun = uploads.create(self.submitter, len(data))
        if whole:
            uploads.append(begun, 0, len(data), [data])

    def submit(self, files):
        files = [(f"f{number}", data) for number, data in enumerate(files)]
        make_batch(self.submitter, files=files, array="1-2", outputs=["o"])

    def work(self, data, exit_code):
        """With no exit code, the files are sent and the report is not."""
        for job in self.host.take():
            report = self.host.report(job, {"o": data}, stdout=data, exit_code=exit_code)
            self.host.sync([] if exit_code is None else [report])

    def package(self, pick):
        for batch in Batch.objects.visible().order_by("pk")[pick % 2 :][:1]:
            building.build(batch)

    def cancel(self, pick):
        for batch in Batch.objects.active().order_by("pk")[pick % 2 :][:1]:
            control.cancel(batch, actor=self.submitter)

    def delete(self, pick):
        if not (items := usage.itemise(self.submitter)):
            return
        item, before = items[pick % len(items)], used(self.submitter)
        if item.kind == "batch":
            deleting.delete(Batch.objects.get(pk=item.id))
        else:
            uploads.terminate(self.submitter.uploads.get(pk=item.id))
        assert before - used(self.submitter) == item.frees_bytes


@settings(
    max_examples=8,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(STEPS, min_size=8, max_size=14))
def test_rows_add_up_and_deleting_frees_what_it_said_whatever_happens(submitter, steps):
    with transaction.atomic():
        story = Story(submitter)
        for name, *values in steps:
            getattr(story, name)(*values)
            assert sum(item.bytes for item in usage.itemise(submitter)) == used(submitter)
        assert invariants.violations() == []

        while usage.itemise(submitter):
            story.delete(1)
        assert used(submitter) == 0
        transaction.set_rollback(True)
