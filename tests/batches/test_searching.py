import pytest

from scheduler.batches import control, failures, jobs, scanning, timeline
from scheduler.batches.searching import search
from scheduler.errors import Refusal
from tests.batches.helpers import all_jobs, queries_of
from tests.factories import make_batch

ROWS = "".join(f"run-{n},{(n * 7) % 12},{'Größe' if n % 9 == 0 else 'a b'}\n" for n in range(600))
TABLE = ("runs.csv", f"name,size,label\n{ROWS}".encode())
SHAPES = {
    "array": {"array": "1-600"},
    "table": {"table": TABLE},
    "grid": {"grid": {"size": [10, 9, 2], "seed": list(range(200))}},
    "table by grid": {"table": TABLE, "grid": {"seed": [3, 1]}},
    "array by grid": {"array": "1-300", "grid": {"size": [10, 9]}},
}


def pages(batch, **query):
    found = [search(batch, **query)]
    while found[-1].next:
        found.append(search(batch, after=found[-1].next, **query))
    return found


def names(batch, **query):
    return [job.name for page in pages(batch, **{"size": 400} | query) for job in page.jobs]


def tabled(submitter, *values):
    return make_batch(
        submitter, jobs=[{"name": f"j{n}", "params": {"x": x}} for n, x in enumerate(values)]
    )


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(scanning, "JOBS", 260)
    monkeypatch.setattr(scanning, "PAGES", 1)


@pytest.mark.parametrize("shape", SHAPES)
def test_following_next_reaches_each_match_once(submitter, host, small_budget, shape):
    batch = make_batch(submitter, **SHAPES[shape])
    host.sync(host.report(assignment) for assignment in host.take(20))
    everyone = all_jobs(batch)
    key, value = next(iter(everyone[-2].params.items()))
    searches = {
        "": everyone,
        "59": [j for j in everyone if "59" in " ".join(map(str, [j.name, *j.params.values()]))],
        f"{key}={value}": [job for job in everyone if job.params[key] == value],
    }

    for text, matching in searches.items():
        expected = [job.name for job in matching]
        waiting = [job.name for job in matching if job.state == "waiting"]
        assert names(batch, text=text) == expected
        assert names(batch, text=text, sort="-order") == expected[::-1]
        assert names(batch, text=text, state="waiting") == waiting
        for sort in ("state", "-name", "runtime", key):
            assert sorted(names(batch, text=text, sort=sort)) == sorted(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x=0.1", "j0 j1 j2"),
        ("x=1000", "j3 j4"),
        ('x="A B"', "j5"),
        ("GRÖSSE", "j6"),
        ("x=true", "j7"),
        ("1e-05", "j8"),
        ("x=", "j9"),
        ("j1 x=.1", "j1"),
        ("x=9007199254740993", ""),
        ('" \\ % \0', ""),
    ],
)
def test_values_match_however_they_are_written(submitter, text, expected):
    values = (0.1, "0.10", "1e-1", 1000, "1E3", "a b", "Größe", True, 1e-5, "", 2**53)
    alone = [names(tabled(submitter, value), text=text.replace("j1", "j0")) for value in values]

    assert names(tabled(submitter, *values), text=text) == expected.split()
    assert all(alone[int(name[1:])] for name in expected.split())


def test_numbers_sort_as_numbers_and_gaps_go_last(submitter):
    batch = tabled(submitter, "10", "", "run-10", "9", "-1e2", "run-9")

    assert names(batch, sort="x") == ["j4", "j3", "j0", "j5", "j2", "j1"]
    assert names(batch, sort="-x") == ["j2", "j5", "j0", "j3", "j4", "j1"]


def test_jobs_sort_by_run_time_and_by_state(submitter, host):
    batch = make_batch(submitter, array="1-4")
    first, second, _third = host.take(3)
    host.sync([host.report(first, elapsed_seconds=9), host.report(second, elapsed_seconds=10)])
    batch.refresh_from_db()

    assert names(batch, sort="-runtime") == ["2", "1", "3", "4"]
    assert names(batch, sort="state") == ["3", "4", "1", "2"]


def test_a_huge_grid_is_searched_and_sorted_exactly(submitter):
    grid = {"alpha": [10, 0.1, 9], "beta": list(range(500)), "seed": list(range(1000))}
    batch = make_batch(submitter, grid=grid)

    found = search(batch, text="beta=499 seed=999", sort="-alpha")

    assert [job.params["alpha"] for job in found.jobs] == [10, 9, 0.1]
    assert (found.partial, found.next) == (False, "")


def test_the_last_of_half_a_million_is_found_at_once(submitter):
    found = search(make_batch(submitter, array="1-500000"), text="index=500000")

    assert ([job.name for job in found.jobs], found.partial) == (["500000"], False)


def test_an_answer_that_is_not_whole_says_so(submitter, small_budget):
    batch = make_batch(submitter, table=TABLE)

    assert [page.stopped for page in pages(batch, text="run-599")] == [True, True, False]
    assert [page.sorted_within for page in pages(batch, sort="size", size=300)] == [
        range(260),
        range(260, 520),
        range(520, 600),
    ]


@pytest.mark.parametrize("query", [{}, {"text": "x=1"}, {"sort": "x"}, {"sort": "runtime"}])
def test_queries_do_not_grow_with_the_batch(submitter, host, query):
    def cost(count):
        batch = make_batch(submitter, array=f"1-{count // 2}", grid={"x": [1, 2]})
        host.sync(host.report(assignment) for assignment in host.take(10))
        control.pause(batch, actor=submitter)
        return len(queries_of(lambda: search(batch, **query)))

    assert cost(100) == cost(100_000)


def test_a_cause_selects_its_failures(submitter, host):
    batch = make_batch(submitter, array="1-3")
    host.run_all(lambda work: {"exit_code": {"1": 0, "2": 1, "3": 2}[work.job]})
    batch.refresh_from_db()

    assert [names(batch, cause=group.cause) for group in failures.groups(batch)] == [["2"], ["3"]]


@pytest.mark.parametrize(
    ("query", "sentence"),
    [
        ({"text": "y=1"}, "Use one of these: x"),
        ({"sort": "y"}, "Use one of these: x"),
        ({"after": "later"}, "first page"),
        ({"text": "a " * 11}, "Leave some out"),
    ],
)
def test_a_senseless_search_is_explained(submitter, query, sentence):
    with pytest.raises(Refusal, match=sentence):
        search(tabled(submitter, 1), **query)


def test_a_listed_job_without_a_row_is_found_by_name(submitter):
    batch = make_batch(submitter, table=TABLE)

    assert jobs.named(batch, "run-599").index == 599
    assert jobs.named(batch, "run-600") is None


def test_a_sampled_timeline_ends_at_the_true_count(submitter, host, monkeypatch):
    monkeypatch.setattr(timeline, "SAMPLE", 8)
    batch = make_batch(submitter, array="1-50")
    host.run_all()
    batch.refresh_from_db()

    past = timeline.of(batch)

    assert past.is_sample
    assert len(past.run_seconds) <= 9
    assert past.ended[-1][1] == 50
