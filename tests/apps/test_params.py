import json

import pytest

from scheduler.apps.params import Param, ParamType
from scheduler.errors import Refusal
from tests.batches.helpers import commands, file_names, preview, refused
from tests.factories import make_app, make_batch


@pytest.mark.parametrize(
    ("kind", "typed", "stored", "for_hooks"),
    [
        ("integer", "007", "007", 7),
        ("integer", " 12 ", "12", 12),
        ("integer", "1e+05", "100000", 100_000),
        ("integer", "5.0", "5", 5),
        ("integer", "\N{MINUS SIGN}3", "-3", -3),
        ("integer", 4, 4, 4),
        ("number", "0.10", "0.10", 0.1),
        ("number", "0,25", "0.25", 0.25),
        ("boolean", "TRUE", True, True),
        ("boolean", "no", False, False),
        ("boolean", 1, True, True),
        ("choice", "fast ", "Fast", "Fast"),
        ("text", " 1,5 ", " 1,5 ", " 1,5 "),
        ("text", 7, "7", "7"),
    ],
)
def test_a_value_keeps_its_spelling_where_programs_can_read_it(kind, typed, stored, for_hooks):
    param = Param("n", ParamType(kind), choices=["Fast", "100%"])

    assert (param.clean(typed), param.typed(param.clean(typed))) == (stored, for_hooks)


@pytest.mark.parametrize(
    ("kind", "typed", "message"),
    [
        ("integer", "1.5", "not a whole number"),
        ("integer", "1e-" + "9" * 30, "not a whole number"),
        ("integer", "1.000", "thousands or decimals"),
        ("integer", True, "not a number"),
        ("integer", "-6", "below the minimum, -5."),
        ("number", "1234568", "above the maximum, 1234567."),
        ("number", "1,234", "could mean 1.234 or 1234"),
        ("number", "nan", "not a number"),
        ("number", "5%", "“5%” is not a number"),
        ("boolean", "maybe", "neither true nor false"),
        ("choice", "fats", "Did you mean “Fast”?"),
        ("choice", "x", "Choose from: 100%, Fast."),
    ],
)
def test_a_wrong_value_is_refused_by_its_parameter(kind, typed, message):
    param = Param("n", ParamType(kind), choices=["Fast", "100%"], min=-5, max=1_234_567)

    with pytest.raises(Refusal, match="Parameter “n”") as refusal:
        param.clean(typed)

    assert message in str(refusal.value)


@pytest.fixture
def fit(site, tmp_path):
    toml = """
        name = "fit"
        command = "fit {rate} {steps} {fast} {note}"
        params.rate = {type = "number"}
        params.steps = {type = "integer", default = 10}
        params.fast = {type = "boolean"}
        params.note = {type = "text", required = false}
    """
    make_app(tmp_path, toml)


def _csv(values):
    return f"{';'.join(values)}\n{';'.join(values.values())}\n".encode()


every_way_in = pytest.mark.parametrize(
    "way",
    [
        pytest.param(lambda values: {"params": values}, id="params"),
        pytest.param(lambda values: {"grid": values}, id="grid"),
        pytest.param(lambda values: {"jobs": [{"params": values}]}, id="jobs"),
        pytest.param(lambda values: {"table": ("t.csv", _csv(values))}, id="csv"),
        pytest.param(lambda v: {"table": ("t.jsonl", json.dumps(v).encode())}, id="jsonl"),
    ],
)


@every_way_in
def test_values_are_read_alike(fit, submitter, way):
    batch = make_batch(submitter, app="fit", **way({"rate": "0,5", "steps": "007", "fast": "Yes"}))

    assert commands(batch) == {"1": ["0.5", "007", "true", ""]}


@every_way_in
def test_a_blank_value_takes_the_default(fit, submitter, way):
    batch = make_batch(submitter, app="fit", **way({"rate": "1", "steps": "", "fast": " "}))

    assert commands(batch) == {"1": ["1", "10", "false", ""]}


@every_way_in
@pytest.mark.parametrize("rate", ["", "quick"])
def test_a_required_value_that_is_blank_or_wrong_is_refused(fit, submitter, way, rate):
    refusal = refused(submitter, app="fit", **way({"rate": rate, "steps": "1"}))

    assert [fault.code for fault in refusal.faults] == ["bad_param"]
    assert "“rate”" in str(refusal)


def test_a_blank_cell_takes_the_value_of_the_batch(fit, submitter):
    table = ("t.csv", b"name,rate\na,1\nb,\n")

    batch = make_batch(submitter, app="fit", table=table, params={"rate": 9})

    assert [words[0] for words in commands(batch).values()] == ["1", "9"]


def test_an_unknown_parameter_gets_a_suggestion(fit, submitter):
    refusal = refused(submitter, app="fit", params={"rate": 1, "step": 2})

    assert str(refusal) == "The app has no parameter “step”. Did you mean “steps”?"


def test_a_mistyped_heading_is_warned_of_and_other_columns_are_not(fit, submitter, host):
    table = ("t.csv", b"rate,stpes,donor\n1,2,x\n")

    warnings = preview(submitter, app="fit", table=table).warnings

    assert warnings == ["The app has no parameter “stpes”. Did you mean “steps”?"]


def test_the_last_number_of_an_array_is_checked_too(tmp_path, submitter):
    make_app(tmp_path, 'name = "a"\ncommand = "a"\nparams.index = {type = "integer", max = 22}')

    assert "23 is above the maximum" in str(refused(submitter, app="a", array="1-23"))


@pytest.fixture
def align(site, tmp_path):
    make_app(tmp_path, 'name = "align"\ncommand = "align {reads}"\nparams.reads.type = "file"')


A, B = ("a.fa", b"A"), ("b.fa", b"B")


def test_a_lone_file_fills_a_lone_file_parameter(align, submitter):
    assert commands(make_batch(submitter, app="align", files=[A])) == {"1": ["a.fa"]}


@pytest.mark.parametrize(
    "keys",
    [
        {"files": [A, B], "table": ("t.csv", b"reads\na.fa\n./b.fa\n")},
        {"files": [A, B], "grid": {"reads": ["a.fa", "b.fa"]}},
        {"jobs": [{"params": {"reads": file[0]}, "files": [file]} for file in (A, B)]},
        {"each": [A, B]},
    ],
    ids=["table", "grid", "jobs", "each"],
)
def test_a_job_gets_only_the_file_that_its_parameter_names(align, submitter, host, keys):
    make_batch(submitter, app="align", **keys)

    got = [(work.command[1], file_names(work)) for work in host.take(2)]

    assert got == [("a.fa", ["a.fa"]), ("b.fa", ["b.fa"])]


def test_a_file_parameter_must_name_a_file_that_was_sent(align, submitter):
    refusal = refused(submitter, app="align", files=[A], table=("t.csv", b"reads\na.fa\na.fq\n"))

    assert refusal.code == "missing_file"
    assert str(refusal).startswith("Line 3: Parameter “reads” names the file “a.fq”")
