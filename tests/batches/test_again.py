import hashlib

import pytest
from django.contrib.auth.models import Group

from scheduler.batches import again, control, deleting, jobs, sharing
from scheduler.batches.models import Batch, Plan
from scheduler.batches.rules import Rules
from scheduler.errors import Refusal
from scheduler.files.intake import Intake
from tests import factories
from tests.batches.helpers import all_jobs, commands, queries_of, set_quota, used, zip_of
from tests.factories import make_app, make_batch, settle

SCRIPT = ("fit.py", b"print(1)")
BIG = ("big.dat", b"x" * 20_000)
INPUTS = [("in/a.txt", b"a"), ("in/b.txt", b"b")]
TABLE = ("runs.csv", b"name,x,y\none,007,p\ntwo,0.10,q\n")
SOURCES = {
    "one": {"command": ["echo", "{x}", "it's"], "params": {"x": ""}, "outputs": ["out/"]},
    "table": {"command": ["echo", "{x}"], "table": TABLE},
    "each": {"command": ["cat", "{input}"], "each": INPUTS},
    "archive": {"command": ["cat", "{input}"], "each": ("in.zip", zip_of(dict(INPUTS)))},
    "array": {"command": ["echo", "{index}"], "array": "001-9:4,12,20-21", "memory": "1.5GiB"},
    "grid": {"command": ["echo", "{x}", "{g}"], "table": TABLE, "grid": {"g": [1, "a,b", ";"]}},
    "jobs": {"jobs": [{"name": "j", "files": [INPUTS[0]]}, {"params": {"k": 1}}], "cpus": 2},
}
TYPED = """
    name = "typed"
    command = ["run", "{size}", "{data}"]
    params.size = {type = "integer", default = 1}
    params.data = {type = "file"}
"""
SPLIT = """
    def prepare_batch(batch):
        for word in batch.files["data"].read_text().split():
            (path := batch.workdir / word).write_text(word)
            batch.add_job(word, params={"word": word}, files={"part": path})
"""


def repeat(submitter, batch, **changes):
    with Intake(submitter) as intake:
        keys = factories.sent(intake, {"again": batch.pk} | changes)
        return factories.submitting.submit(intake, keys)


def refusal(submitter, batch, **changes):
    before = Batch.objects.count(), used(submitter)
    with pytest.raises(Refusal) as raised:
        repeat(submitter, batch, **changes)
    assert (Batch.objects.count(), used(submitter)) == before
    return raised.value


def described(batch):
    """All that its jobs are given."""
    settle()
    batch = Batch.objects.get(pk=batch.pk)
    recipe = batch.plan.recipe
    needs = batch.name, batch.cpus, batch.memory_bytes, batch.runtime_seconds, batch.copies
    return needs, recipe.outputs, files(batch), [jobs.command_of(job) for job in all_jobs(batch)]


def files(batch):
    batch = Batch.objects.get(pk=batch.pk)
    shared = {j.name: batch.plan.recipe.files_of(j.params, []) for j in all_jobs(batch)}
    own = {j.name: [name for name, *_ in j.files] for j in all_jobs(batch)}
    return {name: sorted([*(f.name for f in shared[name]), *own[name]]) for name in shared}


def strip_recipe(batch):
    """Make it a recipe that does not say where its jobs came from."""
    stored = Plan.objects.get(batch=batch).stored_recipe
    newer = ("listed_by", "listed_from", "full_columns")
    older = {key: value for key, value in stored.items() if key not in newer}
    Plan.objects.filter(batch=batch).update(stored_recipe=older)


def share_with(batch, teammate):
    group = Group.objects.create(name="lab")
    group.user_set.add(batch.submitter, teammate)
    sharing.share(batch, group, full=False, actor=batch.submitter)


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_repeats_for_free_and_outlives_the_first(submitter, source):
    first = make_batch(submitter, files=[SCRIPT], **SOURCES[source])
    expected, charged = described(first), used(submitter)

    second = repeat(submitter, first)
    strip_recipe(first)
    third = repeat(submitter, first)

    assert used(submitter) == charged
    deleting.delete(first)
    assert described(second) == described(third) == expected


def test_keys_replace_and_params_and_files_merge(submitter):
    keys = {"params": {"a": 1, "b": 2}, "files": [SCRIPT, BIG], "memory": "2GB", "trial": 1}
    first = make_batch(submitter, command=["echo", "{a}", "{b}", "{x}"], table=TABLE, **keys)

    new_files = [("fit.py", b"print(22)"), ("more", b"m")]
    second = repeat(submitter, first, params={"b": 3}, files=new_files, name="next", memory="")

    assert commands(second) == {"one": ["1", "3", "007"], "two": ["1", "3", "0.10"]}
    sizes = {file.name: file.size for file in second.plan.recipe.files}
    assert sizes == {"big.dat": 20_000, "fit.py": 9, "more": 1}
    assert (second.name, second.memory_bytes, second.trial) == ("next", 0, 0)


def test_another_source_replaces_the_earlier(submitter):
    first = make_batch(submitter, table=TABLE)

    assert list(commands(repeat(submitter, first, array="5-6"))) == ["5", "6"]
    assert list(commands(repeat(submitter, first, array=""))) == ["1"]


@pytest.mark.parametrize(
    ("without", "left"),
    [
        (["fit.py", "in/b.txt"], {"a.txt": ["big.dat", "in/a.txt", "lib/x"]}),
        (["*.dat", "lib/", "in/a.txt"], {"b.txt": ["fit.py", "in/b.txt"]}),
    ],
)
def test_files_and_inputs_can_be_left_out(submitter, without, left):
    first = make_batch(submitter, files=[SCRIPT, BIG, ("lib/x", b"x")], each=INPUTS)

    second = repeat(submitter, first, without=without)

    assert files(second) == left
    assert second.holds.count() == len(*left.values())


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"without": ["fti.py"]}, "missing_file"),
        ({"without": ["in/a.txt", "in/b.txt"]}, "invalid"),
        ({"command": ["echo", "{nothing}"]}, "unknown_placeholder"),
        ({"files": [("in/b.txt", b"other")]}, "duplicate_name"),
        ({"grid": {"input": [1]}}, "bad_param"),
        ({"per": "folder"}, "invalid"),
        ({"params": [1]}, "invalid"),
        ({"nmae": ""}, "unknown_key"),
        ({"again": "last"}, "invalid"),
        ({"again": None, "without": "fit.py"}, "invalid"),
    ],
)
def test_bad_changes_make_nothing(submitter, changes, code):
    first = make_batch(submitter, files=[SCRIPT], each=INPUTS)

    assert refusal(submitter, first, **changes).code == code


@pytest.mark.parametrize(
    ("changes", "code"),
    [({"command": ["echo", "{b}"]}, "unknown_placeholder"), ({"outputs": ["{a}"]}, "bad_name")],
)
def test_change_that_bears_on_the_jobs_is_checked_against_each(submitter, changes, code):
    listed = [{"params": {"a": "ok", "b": 1}}] * 260 + [{"params": {"a": "../up"}}]
    first = make_batch(submitter, jobs=listed)

    refused = refusal(submitter, first, **changes)

    assert (refused.code, str(refused)[:7]) == (code, "Job 261")


def test_long_table_is_copied_and_not_checked_again(submitter, monkeypatch):
    def table(rows):
        return make_batch(submitter, table=("t.csv", b"x,y\n" + b"1,2\n" * rows))

    short, long = table(2), table(2000)
    monkeypatch.delattr(Rules, "check")

    costs = [
        len(queries_of(lambda: repeat(submitter, batch, command=["echo", "{y}"])))  # noqa: B023
        for batch in (short, long)
    ]

    assert costs[0] == costs[1]
    assert commands(Batch.objects.latest("pk"))["2000"] == ["2"]


def test_file_that_no_parameter_names_any_more_is_dropped(submitter, tmp_path):
    make_app(tmp_path, TYPED)
    table = ("t.csv", b"data\nin/a.txt\nin/b.txt\n")
    first = make_batch(submitter, app="typed", files=[SCRIPT, *INPUTS], table=table)

    same = repeat(submitter, first, params={"size": 2})
    fewer = repeat(submitter, first, table=("t.csv", b"data\nin/b.txt\n"))

    assert files(same) == {"1": ["fit.py", "in/a.txt"], "2": ["fit.py", "in/b.txt"]}
    assert files(fewer) == {"1": ["fit.py", "in/b.txt"]}
    assert refusal(submitter, first, without=["in/a.txt"]).code == "missing_file"


@pytest.mark.parametrize("older", [False, True])
def test_hook_makes_its_jobs_anew(submitter, tmp_path, older):
    toml = 'name = "split"\ncommand = ["echo", "{word}"]\nparams.data = {type = "file"}'
    make_app(tmp_path, toml, hooks=SPLIT)
    first = make_batch(submitter, app="split", files=[("words", b"a b")])
    settle()
    if older:
        strip_recipe(first)

    same = repeat(submitter, first)
    other = repeat(submitter, first, params={"data": "new"}, files=[("new", b"c")])

    assert described(same) == described(first)
    assert files(other) == {"c": ["part"]}


def test_older_table_is_kept_for_a_hook_that_only_looks(submitter, tmp_path):
    toml = 'name = "looks"\ncommand = ["echo", "{x}"]'
    make_app(tmp_path, toml, hooks="def prepare_batch(batch): pass")
    first = make_batch(submitter, app="looks", table=TABLE)
    expected = described(first)
    strip_recipe(first)

    second = repeat(submitter, first)

    assert described(second) == described(repeat(submitter, second)) == expected


def test_newer_version_is_used_and_checks_the_jobs(submitter, api, tmp_path):
    make_app(tmp_path, TYPED + "params.gone = {type = 'text', default = 'g'}")
    table = ("t.csv", b"size\n5\n50\n")
    first = make_batch(
        submitter, app="typed", params={"data": "fit.py"}, files=[SCRIPT], table=table
    )

    make_app(tmp_path, TYPED.replace('"run"', '"run", "-v"'))
    previewed = api.post("/api/v1/batches/preview/", {"again": first.pk}, format="json").json()
    assert "ran version 1, and this one gets 2" in previewed["warnings"][0]
    assert commands(repeat(submitter, first))["1"] == ["-v", "5", "fit.py"]

    make_app(tmp_path, TYPED.replace("default = 1", "default = 1, max = 10"))
    assert "Job 2" in str(refusal(submitter, first))


def test_archive_that_was_never_unpacked_is_kept(submitter, outsider):
    first = make_batch(submitter, **SOURCES["archive"])
    control.cancel(first, actor=submitter)
    share_with(first, outsider)

    second = repeat(outsider, first)
    settle()

    assert files(second) == {"a.txt": ["in/a.txt"], "b.txt": ["in/b.txt"]}


def test_teammate_gets_a_batch_of_their_own_under_their_own_quota(submitter, outsider, host):
    first = make_batch(submitter, files=[BIG], each=INPUTS, priority=5)
    assert refusal(outsider, first).status == 404
    share_with(first, outsider)
    set_quota(outsider, 20_001)
    assert refusal(outsider, first).code == "quota_exceeded"
    set_quota(outsider, 10**6)

    second = repeat(outsider, first, **again.submission(first, outsider))
    deleting.delete(first)

    assert (second.submitter, second.priority) == (outsider, 0)
    assert (used(submitter), used(outsider)) == (0, 20_002)
    assert [len(work.files) for work in host.run_all()] == [2, 2]


def test_teammate_gets_no_right_and_no_other_file(submitter, outsider):
    first = make_batch(submitter, files=[SCRIPT])
    make_batch(submitter, files=[BIG])
    share_with(first, outsider)
    private = {"name": "big.dat", "sha256": hashlib.sha256(BIG[1]).hexdigest()}

    assert refusal(outsider, first, files=[private]).code == "missing_file"
    assert refusal(outsider, first, table=private).code == "missing_file"
    outsider.scripts = False
    assert refusal(outsider, first).code == "scripts_not_allowed"
