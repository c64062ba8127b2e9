"""Parsing alone: nothing here connects."""

import pytest

from scheduler.errors import Refusal
from scheduler.webhooks import addresses

HOSTS = ["hooks.example", ".lab.example", "one-port.example:8443", "[2001:db8::1]"]


@pytest.mark.parametrize(
    ("url", "host", "port", "target"),
    [
        ("https://Hooks.Example", "hooks.example", 443, "/"),
        ("http://a.lab.example:81/x?y=%20#z", "a.lab.example", 81, "/x?y=%20"),
        ("https://one-port.example:8443/", "one-port.example", 8443, "/"),
        ("http://[2001:db8::1]/", "2001:db8::1", 80, "/"),
    ],
)
def test_allowed_address_is_what_gets_connected_to(url, host, port, target):
    address = addresses.checked(url, HOSTS)

    assert (address.host, address.port, address.target) == (host, port, target)


@pytest.mark.parametrize(
    ("url", "code"),
    [
        ("https://other.example/hooks.example", "host_not_allowed"),
        ("https://other.example#@hooks.example", "host_not_allowed"),
        ("https://hooks.example.other.example/", "host_not_allowed"),
        ("https://sub.hooks.example/", "host_not_allowed"),
        ("https://notlab.example/", "host_not_allowed"),
        ("https://one-port.example/", "host_not_allowed"),
        ("https://hooks.example@other.example/", "invalid"),
        ("https://other.example\\.lab.example/", "invalid"),
        ("https://hooks.example/\r\nHost: other.example", "invalid"),
        ("https://hooks.example:99999/", "invalid"),
        ("https://hooks.example:0/", "invalid"),
        ("https://a..lab.example/", "invalid"),
        ("https://hooks.example/größe", "invalid"),
        ("https://[oops/", "invalid"),
        ("ftp://hooks.example/", "invalid"),
        ("hooks.example", "invalid"),
    ],
)
def test_any_other_address_is_refused(url, code):
    with pytest.raises(Refusal) as refused:
        addresses.checked(url, HOSTS)

    assert (refused.value.code, refused.value.field) == (code, "url")
