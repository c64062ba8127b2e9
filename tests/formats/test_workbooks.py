import io
import zipfile
from datetime import date, datetime, time, timedelta

import pytest
from openpyxl import Workbook

from scheduler.formats import limits
from tests.formats.reading import faults_in, read, read_rows


def workbook(*sheets):
    book = Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (12.0, "12"),
        (1234567890123456, "1234567890123456"),
        (0.1 + 0.7, "0.8"),
        ("007", "007"),
        (True, "true"),
        (date(2024, 3, 1), "2024-03-01"),
        (datetime.fromisoformat("2024-03-01 12:30"), "2024-03-01T12:30:00"),
        (time(9, 5), "09:05:00"),
        (timedelta(hours=36, minutes=5), "36:05:00"),
    ],
)
def test_cell_is_read_as_plain_text(cell, text):
    assert read(saved(workbook([["a"], [cell]]))) == [{"a": text}]


def test_table_away_from_the_corner_keeps_the_sheets_line_numbers():
    book = workbook([[], [], [None, "Runs"], [None, "A", "b"], [], [None, 1, 2]])

    [row] = read_rows(saved(book), "a")

    assert (row.line, row.values) == (6, {"a": "1", "b": "2"})


def test_empty_and_hidden_sheets_are_passed_over():
    book = workbook([], [["a"], [1]], [["a"], [2]], [["a"], [3]])
    book.worksheets[1].sheet_state = "hidden"

    assert read(saved(book)) == [{"a": "2"}]


def test_cover_sheet_is_passed_over_for_one_with_the_wanted_columns():
    content = saved(workbook([["Notes"], ["Made in March"]], [["a"], [1]]))

    assert read(content, "a") == [{"a": "1"}]
    assert read(content, "z") == [{"Notes": "Made in March"}]


def test_merged_cell_counts_in_each_of_its_rows():
    book = workbook([["a", "b"], ["x", 1], [None, 2], [None, 3]])
    book.active.merge_cells("A2:A3")

    assert [row["a"] for row in read(saved(book))] == ["x", "x", ""]


def test_errors_and_uncalculated_formulas_are_not_taken_for_empty_cells():
    book = workbook([["a", "b"], ["#DIV/0!", 1], [1, 2], [1, "=1+1"], ["=2+2"]])

    assert faults_in(saved(book)) == [("error_cell", 2), ("error_cell", 4), ("error_cell", 5)]


@pytest.mark.parametrize(
    ("address", "code"), [("XFD1048576", "too_many_columns"), ("ZZ1000000", "table_too_large")]
)
def test_far_cell_is_refused_before_the_sheet_is_loaded(address, code):
    book = workbook([["a"], [1]])
    book.active[address] = 1

    assert [found for found, _line in faults_in(saved(book))] == [code]


@pytest.mark.parametrize("number", [1e15, -1e15])
def test_number_too_big_for_its_time_format_is_refused_by_line(number):
    book = workbook([["a"], [number]])
    book.active["A2"].number_format = "[h]:mm:ss"

    assert faults_in(saved(book)) == [("error_cell", 2)]


def test_workbook_that_expands_too_far_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 100_000)

    assert faults_in(saved(workbook([["x" * 30_000]] * 5))) == [("table_too_large", None)]


def test_damaged_workbook_and_other_zips_are_refused():
    other = io.BytesIO()
    with zipfile.ZipFile(other, "w") as archive:
        archive.writestr("runs.csv", "a\n1\n")

    for content in (other.getvalue(), saved(workbook([["a"], [1]]))[:-100]):
        assert faults_in(content) == [("bad_workbook", None)]


def test_empty_workbook_is_refused():
    assert faults_in(saved(workbook([]))) == [("empty_table", None)]
