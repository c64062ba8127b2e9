"""Reading a response as a person would."""

import html
import re

from django.db import connection
from django.test.utils import CaptureQueriesContext


def words(response):
    """The text of the page, without its markup and with plain spaces."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def refreshes(response):
    return "hx-trigger" in response.text


def queries(client, path):
    with CaptureQueriesContext(connection) as captured:
        assert client.get(path).status_code == 200
    return len(captured)
