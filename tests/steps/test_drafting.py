"""Submitting a step."""

import pytest

from scheduler.batches import deleting
from scheduler.steps import drafting
from tests.batches.helpers import preview, refused
from tests.factories import make_app, make_batch, settle
from tests.steps.helpers import make_step

TABLE = ("runs.csv", b"name,alpha\nlow,1\nhigh,many\n")


@pytest.fixture
def first(submitter):
    return make_batch(submitter, table=TABLE, outputs="{name}.fit")


def test_the_preview_shows_commands_through_steps_that_have_no_job_yet(first, submitter):
    second = make_step(submitter, "from", first, outputs="plot.png", params={"dpi": 300})

    each = preview(submitter, **{"from": "last"}, command="show {alpha} {dpi} {inputs}")
    gathered = preview(submitter, gather=second.pk, command="montage {inputs}")

    assert (each.jobs, each.forecast) == (2, None)
    assert each.commands[0] == {"name": "low", "command": ["show", "1", "300", "plot.png"]}
    assert gathered.jobs == 1
    assert gathered.commands[0]["command"] == ["montage", "high/plot.png", "low/plot.png"]


@pytest.mark.parametrize(
    ("kind", "keys", "words"),
    [
        ("from", {"command": "plot {alhpa}"}, "Did you mean “alpha”?"),
        ("gather", {"command": "plot {alpha}"}, "{alpha} names no column"),
        ("after", {"command": "cat {inputs}"}, "It comes from “from” or “gather”"),
        ("gather", {"command": "echo {index}"}, "or parameter. Choose from: inputs."),
        ("from", {"files": [("low.fit", b"")]}, "would be called “low.fit”"),
        ("gather", {"files": [("high", b"")]}, "would be called “high”"),
        ("from", {"array": "1-3"}, "“array” and “from” both list the jobs"),
        ("from", {"grid": {"beta": [1]}}, "“from” and “grid” cannot go together"),
        ("from", {"trial": 3}, "“from” and “trial” cannot go together"),
        ("gather", {"after": "last"}, "“after” and “gather” cannot go together"),
        ("from", {"after": [1, 2]}, "A step follows one batch"),
        ("gather", {"open": True}, "takes no “gather”"),
    ],
)
def test_what_cannot_work_is_refused_at_once(first, submitter, kind, keys, words):
    assert words in str(refused(submitter, **{kind: first.pk}, **keys))


def test_an_apps_parameters_are_checked_against_the_earlier_jobs(first, submitter, tmp_path):
    toml = 'name = "plot"\ncommand = ["plot", "{alpha}"]\n[params.alpha]\ntype = "integer"'
    make_app(tmp_path, toml)

    assert "many" in str(refused(submitter, **{"from": first.pk}, app="plot"))
    assert preview(submitter, **{"from": first.pk}, app="plot", params={"alpha": 3}).jobs == 2


def test_too_many_results_to_gather_are_refused_before_any_has_run(submitter):
    second = make_step(submitter, "from", make_batch(submitter, array="1-5001"), outputs=["a", "b"])

    assert f"Batch {second.pk} leaves more than 10,000" in str(refused(submitter, gather="last"))


def test_a_job_far_down_the_list_may_not_have_the_name_of_a_gathers_own_file(submitter):
    make_batch(submitter, array="1-900")

    assert "called “800”" in str(refused(submitter, gather="last", files=[("800", b"")]))


def test_an_output_that_is_also_an_input_gets_a_warning(first, submitter):
    [warning, _no_host] = preview(submitter, **{"from": first.pk}, outputs="{name}.fit").warnings

    assert "“low.fit” is an output of both batches" in warning


@pytest.mark.parametrize("kind", ["after", "from", "gather"])
def test_anothers_batch_and_a_loop_are_refused_by_name(first, submitter, outsider, kind):
    assert f"no batch {first.pk} that you can see" in str(refused(outsider, **{kind: first.pk}))
    assert "cannot loop" in str(refused(submitter, **{kind: first.pk + 1}))  # Its own number.
    assert "“me” is no batch" in str(refused(submitter, name="me", **{kind: "me"}))


def test_only_so_many_steps_wait_in_a_row(first, submitter, monkeypatch):
    monkeypatch.setattr(drafting, "MAX_WAITING", 2)
    for _step in range(2):
        make_batch(submitter, after="last")

    assert "At most 2 steps" in str(refused(submitter, after="last"))


def test_again_follows_the_same_batch_unless_told_otherwise(first, submitter):
    second = make_step(submitter, "from", first, params={"dpi": 300})

    same = make_batch(submitter, again=second.pk)
    other = make_batch(submitter, again=second.pk, after=second.pk)

    assert (same.follows, same.step.earlier, same.step.params) == ("from", first, {"dpi": 300})
    assert (other.follows, other.step.earlier, other.total) == ("after", second, 1)
    deleting.delete(first)
    settle()
    assert f"no batch {first.pk}" in str(refused(submitter, again=second.pk))
