import pytest

from tests.formats.reading import faults_in, read, read_rows


def test_values_keep_the_form_they_were_typed_in():
    line = '{"a": 0.10, "b": 12345678901234567890, "c": true, "d": null, "e": {"ö": [1.0, "2"]}}'

    [row] = read(line, name="runs.jsonl")

    assert list(row.values()) == ["0.10", "12345678901234567890", "true", "", '{"ö":[1.0,"2"]}']


def test_keys_may_vary_in_order_and_spelling_and_unused_ones_may_be_absent():
    rows = read_rows('{"Alpha": 1, "b": 2}\r\n\r\n{"note": "x", "b": 4, "alpha": 3}', "alpha")

    assert [(row.line, row.values) for row in rows] == [
        (1, {"alpha": "1", "b": "2", "note": ""}),
        (3, {"alpha": "3", "b": "4", "note": "x"}),
    ]


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ('{"a": 1},', "bad_json"),
        ("[1]", "bad_json"),
        ('{"a": "\\u0000"}', "bad_json"),
        ('{"a": "\\ud800"}', "bad_json"),
        ('{"a": 1, "a": 2}', "duplicate_column"),
        ('{"aa": 1}', "ragged_row"),
        pytest.param('{"a": ' + "[" * 33 + "]" * 33 + "}", "nested_too_deep", id="deep"),
        pytest.param('{"a": ' + "[" * 100_000, "nested_too_deep", id="bottomless"),
        pytest.param('{"a": "' + "x" * 140_000 + '"}', "cell_too_long", id="long"),
    ],
)
def test_each_faulty_line_is_reported_once(line, code):
    assert faults_in(f'{{"a": 0}}\n{line}\n{{"a": 0}}\n{line}', "a") == [(code, 2), (code, 4)]


def test_json_array_is_refused_once_and_not_line_by_line():
    assert faults_in('[\n{"a": 1},\n{"a": 2}\n]', name="runs.json") == [("bad_json", 1)]


def test_file_with_no_objects_is_refused():
    assert faults_in("\n", name="runs.jsonl") == [("empty_table", None)]
    assert faults_in("a\nb\n", name="runs.jsonl") == [("bad_json", 1), ("bad_json", 2)]
