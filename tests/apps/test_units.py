import pytest

from batchyard.units import format_size, parse_duration, parse_size


@pytest.mark.parametrize(
    ("text", "size"), [("2GB", 2 * 10**9), ("1.5 gib", 3 * 2**29), ("4M", 4 * 10**6), ("12", 12)]
)
def test_sizes_are_read_as_people_type_them(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), ("1h30m", 5400), ("2 Days", 172_800), ("1:30:00", 5400)]
)
def test_durations_are_read_as_people_type_them(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("parse", [parse_size, parse_duration])
@pytest.mark.parametrize("text", ["", "-1", "1,5", "1e3", "1h30", "10:30", "2 parsecs"])
def test_what_could_be_misread_is_refused_with_an_example(parse, text):
    with pytest.raises(ValueError, match="Write it like"):
        parse(text)


@pytest.mark.parametrize(("size", "text"), [(0, "0 B"), (999_999, "1 MB"), (1234, "1.23 kB")])
def test_sizes_are_shown_to_three_digits(size, text):
    assert format_size(size) == text
