"""How long to stay away after a 429, from Batchyard or from a proxy in front of it."""

import random

import requests

LONGEST_SECONDS = 15
"""Well inside a host's lease. A server that wants more refuses again."""


def seconds(response: requests.Response) -> float:
    """No less than was asked for, and spread out so that the refused do not return together."""
    header = response.headers.get("Retry-After", "")
    asked = float(header) if header.isdecimal() else 1  # A date would depend on this clock.
    return min(max(asked, 0.1), LONGEST_SECONDS) * random.uniform(1, 1.25)
