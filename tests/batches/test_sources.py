import itertools
import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from scheduler.batches import control, jobs
from scheduler.batches.drafts import QUICK_TAR_BYTES
from scheduler.batches.recipes import PAGE
from scheduler.reasons import in_words
from tests.batches.helpers import (
    all_jobs,
    commands,
    counts,
    file_names,
    preview,
    queries_of,
    tar_of,
    used,
    zip_of,
)
from tests.factories import make_batch, settle

A, B = ("data/run 1.dat", b"a"), ("data/sub/Größe.txt", b"b")


@pytest.mark.parametrize(
    ("word", "keys", "expected"),
    [
        ("{{x}}", {}, {"1": "{x}"}),
        ("{a}", {"table": ("t.csv", b"a\n007\n\n0.10\n")}, {"1": "007", "2": "0.10"}),
        ("{a}", {"table": ("t.csv", b"Name,A\nlow,1\n,2\n")}, {"low": "1", "2": "2"}),
        ("{index}", {"array": "0-10:5, 12"}, {"0": "0", "5": "5", "10": "10", "12": "12"}),
        ("{index}", {"array": 7}, {"7": "7"}),
        ("{input}", {"each": [A, B]}, {"run 1.dat": A[0], "sub_Größe.txt": B[0]}),
        ("{input}", {"each": [("a.zip", b"?")], "unpack": False}, {"a.zip": "a.zip"}),
        (
            "{a}{b}",
            {"grid": {"b": [1, 2], "a": ["x", True]}},
            {"1": "x1", "2": "true1", "3": "x2", "4": "true2"},
        ),
        (
            "{index}{s}",
            {"array": "8-9", "grid": {"s": ["a", "b"]}},
            {"8-1": "8a", "8-2": "8b", "9-1": "9a", "9-2": "9b"},
        ),
        (
            "{a}",
            {"params": {"a": 0}, "jobs": [{"name": "own", "params": {"a": 1}}, {}]},
            {"own": "1", "2": "0"},
        ),
        (
            "{input}",
            {"each": [("in.zip", zip_of({"d/a": "1", "d/b": "2"}))]},
            {"a": "d/a", "b": "d/b"},
        ),
        (
            "{input}{s}",
            {"each": [("in.tar", tar_of({"a": b"1"}))], "grid": {"s": [1, 2]}},
            {"a-1": "a1", "a-2": "a2"},
        ),
    ],
)
def test_each_source_gives_its_jobs_as_previewed(submitter, word, keys, expected):
    promised = preview(submitter, command=["echo", word], **keys)
    batch = make_batch(submitter, command=["echo", word], **keys)
    settle(batch)

    assert commands(batch) == {name: [value] for name, value in expected.items()}
    assert {job["name"]: job["command"][1] for job in promised.commands} == expected
    assert promised.jobs == batch.total


@pytest.mark.parametrize("value", ["; rm x", "$(id)", "{b}", "a  'b' \"c\"", "%(x)s", "", "\n"])
def test_a_value_reaches_the_host_as_typed_within_one_argument(submitter, host, value):
    make_batch(submitter, command="echo --a={a} {b}", params={"a": value, "b": "B"})

    assert host.take()[0].command == ["echo", f"--a={value}", "B"]


def test_outputs_take_placeholders(submitter, host):
    make_batch(submitter, array="4", outputs=["./fit-{index}.json", "results/"])

    assert host.take()[0].outputs == ["fit-4.json", "results/"]


FOLDERS = {"all/ref.fa": b"r", "all/s1/a": b"1", "all/s1/deep/b": b"2", "all/s2/a": b"3"}


@pytest.mark.parametrize(
    "each", [[("in.zip", zip_of(FOLDERS))], list(FOLDERS.items())], ids=["archive", "files"]
)
def test_each_folder_makes_a_job_and_files_beside_them_go_to_all(submitter, host, each):
    settle(make_batch(submitter, each=each, per="folder"))

    assert {work.job: file_names(work) for work in host.take(5)} == {
        "s1": ["all/ref.fa", "all/s1/a", "all/s1/deep/b"],
        "s2": ["all/ref.fa", "all/s2/a"],
    }


def test_files_that_share_an_input_make_one_job(submitter, host):
    each = [{"name": name, "content": name, "input": name[:2]} for name in ("s1/a", "s1/b", "s2/a")]
    make_batch(submitter, each=each)

    assert [file_names(work) for work in host.take(5)] == [["s1/a", "s1/b"], ["s2/a"]]


def test_an_unpacked_archive_is_charged_for_its_distinct_members_alone(submitter):
    archive = zip_of({"a": b"x" * 50_000, "same": b"x" * 50_000, "b": b"y"})

    settle(make_batch(submitter, each=[("in.zip", archive)]))

    assert used(submitter) == 50_001


def test_a_fault_in_a_big_tar_rejects_the_batch_when_it_is_opened(submitter):
    archive = tar_of({"a": random.Random(1).randbytes(QUICK_TAR_BYTES), "../b": b""})
    batch = make_batch(submitter, each=[("in.tar", archive)])

    settle(batch)

    assert batch.state == "rejected"
    assert "“../b” climbs out" in in_words(batch.reason)
    assert used(submitter) == len(archive)


_spans = st.lists(st.tuples(st.integers(1, 9), st.integers(0, 150), st.integers(1, 4)), max_size=3)


def _array(spans):
    parts, numbers, last = [], [], -1
    for gap, length, step in spans:
        first, last = last + gap, last + gap + length
        parts.append(f"{first}-{last}:{step}")
        numbers += range(first, last + 1, step)
    return {"array": ",".join(parts) or None}, [{"index": n} for n in numbers] or [{}]


def _table(rows):
    values = [f"v{n}" for n in range(rows)]
    return {"table": ("t.csv", "\n".join(["row", *values]).encode())}, [{"row": v} for v in values]


@settings(
    max_examples=20,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(
    source=_spans.map(_array) | st.sampled_from([1, PAGE, PAGE + 1, 2 * PAGE + 7]).map(_table),
    sizes=st.lists(st.integers(1, 3), max_size=2),
    data=st.data(),
)
def test_any_job_can_be_looked_up_without_those_before_it(submitter, source, sizes, data):
    keys, entries = source
    grid = {key: list(range(size)) for key, size in zip("ba", sizes, strict=False)}
    points = [dict(zip(grid, point, strict=True)) for point in itertools.product(*grid.values())]
    batch = make_batch(submitter, grid=grid, **keys)
    listed = all_jobs(batch)
    index = data.draw(st.integers(0, batch.total - 1))

    by_index, by_name = jobs.at(batch, index), jobs.named(batch, listed[index].name)

    assert [job.params for job in listed] == [e | point for e in entries for point in points]
    assert len({job.name for job in listed}) == batch.total
    assert (by_index.name, by_index.params) == (listed[index].name, listed[index].params)
    assert by_name.index == index


@pytest.mark.parametrize(
    "name", ["", "1", "0-1", "1-0", "1-3", "01-1", "2000-1", "²-1", "1\0", "9" * 99]
)
def test_a_name_that_no_job_has_finds_nothing(submitter, name):
    assert jobs.named(make_batch(submitter, array="1-1000", grid={"a": [1, 2]}), name) is None


def test_rows_are_made_a_window_at_a_time_and_every_job_runs_once(submitter, host):
    total = 2 * jobs.WINDOW + 1
    batch = make_batch(submitter, **_table(total)[0])

    first = host.take(3)
    rows = batch.jobs.count()
    host.sync(host.report(work) for work in first)
    rest = host.run_all()

    assert rows == jobs.WINDOW
    assert [work.job for work in first + rest] == [str(n + 1) for n in range(total)]
    assert counts(batch) == {"succeeded": total}


def test_lists_go_on_from_jobs_with_rows_to_those_without(submitter, host):
    batch = make_batch(submitter, array="1-100000")
    host.take()
    batch.refresh_from_db()

    across = jobs.page(batch, start=jobs.WINDOW - 1, size=2, state="waiting")

    assert [(job.index, bool(job.pk)) for job in across] == [(499, True), (500, False)]
    assert [job.name for job in jobs.page(batch, state="running")] == ["1"]
    assert [job.name for job in jobs.page(batch, start=99_999)] == ["100000"]
    assert jobs.page(batch, start=100_000) == []


def test_cancelling_covers_jobs_without_rows(submitter, host):
    batch = make_batch(submitter, array="1-100000")
    host.take()

    assert control.cancel(batch, actor=submitter) == 100_000
    assert jobs.named(batch, "99999").state == "cancelled"
    assert jobs.page(batch, state="waiting") == []


def test_a_million_jobs_cost_the_queries_of_a_thousand(submitter, host):
    def life(array):
        batch = make_batch(submitter, array=array)
        host.take()
        batch.refresh_from_db()
        jobs.page(batch, start=batch.total - 100)
        control.cancel(batch, actor=submitter)
        host.sync()
        assert batch.jobs.count() == jobs.WINDOW

    life("1-1000")  # The first also makes the site's settings.

    assert len(queries_of(lambda: life("1-1000000"))) == len(queries_of(lambda: life("1-1000")))
