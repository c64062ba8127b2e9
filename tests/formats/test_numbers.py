import pytest

from scheduler.errors import Refusal
from scheduler.formats.numbers import plain_number


@pytest.mark.parametrize("text", ["0.10", "1e-3", "007", "-4", "+.5", "5.", "1.234"])
def test_plain_number_stays_as_typed(text):
    assert plain_number(text) == text


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("0,5", "0.5"),
        ("1,25", "1.25"),
        ("0,125", "0.125"),
        ("1234,567", "1234.567"),
        ("1,5E-3", "1.5E-3"),
        ("1,234e5", "1.234e5"),
        (" −2,5 ", "-2.5"),
    ],
)
def test_unambiguous_comma_and_minus_become_ascii(typed, plain):
    assert plain_number(typed) == plain


@pytest.mark.parametrize("text", ["1,234", "-12,000", "999,999"])
def test_comma_that_could_mark_thousands_is_refused(text):
    with pytest.raises(Refusal) as caught:
        plain_number(text)

    assert caught.value.code == "ambiguous_number"


@pytest.mark.parametrize(
    "text", ["", "nan", "inf", "1e999", "1_000", "1 000", "1.234,5", "1,2,3", "5,", "5%", "１２"]
)
def test_anything_else_is_not_a_number(text):
    with pytest.raises(Refusal) as caught:
        plain_number(text)

    assert caught.value.code == "bad_number"
