import csv
import io
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.errors import FaultList, Faults, Refusal
from scheduler.formats import limits
from scheduler.formats.tables import column_key, read_table
from tests.formats.reading import faults_in, read, read_rows

QUICK = settings(max_examples=150, derandomize=True, deadline=None, database=None)
TWO_JOBS = [{"alpha": "1", "beta": "2"}, {"alpha": "3", "beta": "4"}]
SAVED_AS = {
    "plain": "alpha,beta\n1,2\n3,4",
    "excel": b"\xef\xbb\xbfalpha;beta\r\n1;2\r\n3;4\r\n\r\n",
    "unicode text": "alpha\tbeta\r\n1\t2\r\n3\t4\r\n".encode("utf-16"),
    "old mac": "alpha,beta\r1,2\r3,4\r",
    "pipes": "alpha | beta\n1 | 2\n3 | 4\n",
    "declared": "sep=;\nalpha;beta\n1;2\n3;4\n",
    "write.csv": '"","alpha","beta"\n"1",1,2\n"2",3,4\n',
    "write.table": '"alpha" "beta"\n"1" 1 2\n"2" 3 4\n',
    "write.table with tabs": '"alpha"\t"beta"\n"a"\t1\t2\n"b"\t3\t4\n',
    "blank rows": "\n\nalpha,beta\n\n1,2\n,\n  \n3,4\n,,,\n",
    "empty columns": ",,alpha,beta,,\n,,1,2,,\n,,3,4\n",
    "title": "Runs\nalpha,beta\n1,2\n3,4\n",
    "padded titles": "Runs;\nMarch, 2024;\n;\nalpha;beta\n1;2\n3;4\n",
    "comments": "# made by a, b and c\nalpha,beta\n1,2\n3,4\n",
    "code fence": "```csv\nalpha,beta\n1,2\n3,4\n```\n",
}


@pytest.mark.parametrize("wanted", [(), ("alpha",), ("alpha", "beta", "gamma")])
@pytest.mark.parametrize("form", SAVED_AS)
def test_table_gives_the_same_jobs_however_it_was_saved(form, wanted):
    assert read(SAVED_AS[form], *wanted) == TWO_JOBS


@pytest.mark.parametrize(
    "title", ["Runs, March", "Name,Ada\nDate,2024", '"Big" sweep', "Sweep of alpha, beta", "alpha"]
)
def test_wanted_names_find_the_header_under_any_title(title):
    assert read(f"{title}\nalpha,beta\n1,2\n3,4\n", "alpha", "beta") == TWO_JOBS


def test_value_that_is_a_wanted_name_does_not_become_the_header():
    assert read("key,value\nalpha,1\n", "alpha") == [{"key": "alpha", "value": "1"}]


@pytest.mark.parametrize(
    ("content", "wanted", "values"),
    [
        ("x\n0,5\n1,25\n", (), ["0,5", "1,25"]),
        ("x\n1,5\n2,5\n3,5\n", ("x",), ["1,5", "2,5", "3,5"]),
        ("x\nhello, you\nbye, now\n", ("x",), ["hello, you", "bye, now"]),
        ("Name\nCurie, M\nNoether, E\n", (), ["Curie, M", "Noether, E"]),
        ("Runs\nx\na\nb\n", ("x",), ["a", "b"]),
        ('"","x"\n"1","a"\n"2","b"\n', (), ["a", "b"]),
        ('"x"\n"1" 5\n"2" 6\n', ("x",), ["5", "6"]),
    ],
)
def test_one_column_keeps_its_values_whole(content, wanted, values):
    assert [list(row.values()) for row in read(content, *wanted)] == [[v] for v in values]


def test_values_stay_as_typed_but_for_space_outside_quotes():
    [row] = read('a;b;c;d;e\n007; 0,50 ;" x ";"1;""2""";NA\n')

    assert list(row.values()) == ["007", "0,50", " x ", '1;"2"', "NA"]


def test_headings_come_out_as_the_wanted_names():
    [row] = read(" Max Steps ,NAME,T,t,Other One\n1,a,2,3,4\n", "max_steps", "t")

    assert list(row) == ["max_steps", "name", "T", "t", "Other One"]
    assert column_key(" Max-Steps") == column_key("max_steps")


def test_lines_are_numbered_as_an_editor_shows_them():
    rows = read_rows('sep=,\r\nRuns\r\n\r\na,b\r\n1,"x\r\ny"\r\n\r\n2,z\r\n')

    assert [(row.line, row.values["b"]) for row in rows] == [(5, "x\ny"), (8, "z")]


def test_every_faulty_row_is_reported_and_the_rest_are_read():
    faults = FaultList()
    file = io.BytesIO(b'a,b\n1\n1,2\n1,2,3\n"x"y,2\na,b\n5,6\n')

    with pytest.raises(Faults) as caught, faults:
        lines = [row.line for row in read_table(file, name="t.csv", faults=faults).rows]

    assert lines == [3, 7]
    assert [fault.values["line"] for fault in caught.value.faults] == [2, 4, 5, 6]


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        ("", ("empty_table", None)),
        ("\n,,\n", ("empty_table", None)),
        ("alpha,beta\n\n", ("no_rows", 1)),
        ("1,2\n3,4\n", ("no_header", 1)),
        ("Alpha,ALPHA\n1,2\n", ("duplicate_column", 1)),
        ("alpha,beta\n1,2,3\n", ("ragged_row", 2)),
        ("alpha,,beta\n1,2,3\n", ("unnamed_column", 2)),
        ('alpha,beta\n1,"2\n3,4\n', ("bad_quotes", 2)),
        ('"a"b,c\nd,e\nf,g\n', ("bad_quotes", 1)),
        ("a,b;c\n1,2;3\n", ("ambiguous_separator", 1)),
        ("kind,label\nalpha,x\nbeta,y\n", ("ambiguous_header", 2)),
        ("alpha,beta\n(mm),[s]\n1,2\n", ("not_a_job", 2)),
        ("name,alpha,note\na,1,x\nb,2,y\nTotal,3,\n", ("not_a_job", 4)),
        ("alpha\n1\nGröße\n".encode("cp1252"), ("bad_encoding", 3)),
        ("alpha\n1\n".encode("utf-16-le"), ("bad_encoding", 1)),
        (b"\xd0\xcf\x11\xe0 an xls file", ("bad_workbook", None)),
    ],
)
def test_refusal_names_the_cause_and_the_line(content, fault):
    assert faults_in(content, "alpha") == [fault]


def test_named_encoding_is_used_unless_there_is_a_byte_order_mark():
    for content in ("a\nGröße\n".encode("cp1252"), "a\nGröße\n".encode("utf-8-sig")):
        assert read(content, encoding="windows-1252") == [{"a": "Größe"}]
    assert faults_in("a\n1\n", encoding="klingon") == [("unknown_encoding", None)]


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (lambda: "a\n" + "1\n" * limits.LINES, "too_many_rows"),
        (lambda: "a," * limits.COLUMNS + "a\n", "too_many_columns"),
        (lambda: "a\n" + "x" * (limits.CELL_CHARACTERS + 1), "cell_too_long"),
        (lambda: "a\n" + "x," * limits.ROW_CHARACTERS, "row_too_long"),
    ],
)
def test_table_past_a_limit_is_refused(make, code):
    assert [found for found, _line in faults_in(make())] == [code]


def test_file_past_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "TABLE_BYTES", 3)

    assert faults_in("a\n1\n") == [("table_too_large", None)]


def test_rows_stream_in_less_memory_than_the_file_takes():
    content = b"a,b\n" + (b"1," + b"x" * 1000 + b"\n") * 15_000
    tracemalloc.start()
    count = sum(1 for _ in read_table(io.BytesIO(content), name="t", faults=FaultList()).rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert count == 15_000
    assert peak < len(content) / 3


@QUICK
@given(
    st.lists(
        st.lists(st.text('ö1,;|\t"\n ').map("x{}x".format), min_size=2, max_size=2), min_size=1
    ),
    st.sampled_from(",;\t|"),
)
def test_what_a_csv_writer_wrote_is_read_back(rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["a", "b"], *rows])

    assert read(text.getvalue(), "a", "b") == [{"a": a, "b": b} for a, b in rows]


@QUICK
@given(st.text('ab1,;\t"\n\r #{}[:-', max_size=40))
def test_any_text_gives_rows_or_a_refusal(text):
    try:
        outcome = read(text, "a")
    except Refusal as refusal:
        outcome = refusal.faults

    assert outcome
