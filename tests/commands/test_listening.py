from argparse import ArgumentTypeError

import pytest

from portal.serving import listening


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("0.0.0.0:80", ("0.0.0.0", 80)),
        ("localhost:0", ("localhost", 0)),
        ("[::1]:8000", ("::1", 8000)),
        ("9000", ("127.0.0.1", 9000)),
        (":9000", ("127.0.0.1", 9000)),
    ],
)
def test_address_is_public_only_when_it_says_so(text, address):
    assert listening.address(text) == address


@pytest.mark.parametrize("text", ["", "localhost", "localhost:70000", "http://localhost:80"])
def test_wrong_address_is_shown_a_right_one(text):
    with pytest.raises(ArgumentTypeError, match=r"like 127\.0\.0\.1:8000"):
        listening.address(text)
