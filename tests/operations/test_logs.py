import json
import logging
import sys

import pytest

from portal import logs

SECRET = "5ec7e7" * 8
LINES = [
    *(f"token {prefix}_{SECRET} was refused" for prefix in ("byt", "bye", "byh")),
    f"Internal Server Error: /join/byi_{SECRET}/",
    f"Internal Server Error: /password/reset/1-cx4a-{SECRET}/",
    f"GET https://s3.example.org/files/ab?X-Amz-Credential=id%2F&X-Amz-Signature={SECRET} failed",
    f"Error handling request /login/oidc/campus/callback/?state=1&code={SECRET}",
    f"Error handling request /lookup_account.php?email_addr=o'neil@a.org&passwd_hash={SECRET}",
    f"Error handling request //get_output2.php?cmd=batch&name='a'&auth_str={SECRET}",
    f"Authorization: Bearer {SECRET}",
    f"signed with whsec_{SECRET}+/=",
    f"Cannot connect to redis://:{SECRET}@cache:6379/0",
    f"Cannot connect to postgres://batchyard:p@{SECRET}@db/batchyard",
    f"host=db password={SECRET} port=5432",
    f"{{'username': 'submitter', 'password': 'two {SECRET}'}}",
]


def record_of(text):
    try:
        raise ValueError(text)
    except ValueError:
        return logging.LogRecord("test", logging.ERROR, "", 0, "%s", (text,), sys.exc_info())


@pytest.mark.parametrize(
    "formatter", [logs.TextFormatter(), logs.JsonFormatter()], ids=["text", "json"]
)
def test_no_secret_is_in_a_message_or_its_traceback(formatter, settings):
    for line in [*LINES, f"the key is {settings.SECRET_KEY}"]:
        written = formatter.format(record_of(line))

        assert "5ec7e7" not in written
        assert settings.SECRET_KEY not in written
        assert written.count(logs.HIDDEN) >= 2


def test_what_an_operator_needs_is_kept():
    line = f"The token is unknown: is file {'ab' * 32} at redis://cache:6379/0 or /password/reset/?"

    assert logs.redact(line) == line


def test_json_is_one_line_with_the_request(rf):
    record = record_of('two\n"lines"')
    record.request, record.status_code = rf.get(f"/join/byi_{SECRET}/"), 500

    [line] = logs.JsonFormatter().format(record).splitlines()

    fields = json.loads(line)
    assert (fields["level"], fields["message"]) == ("ERROR", 'two\n"lines"')
    assert (fields["method"], fields["path"], fields["status"]) == (
        "GET",
        "/join/byi_[hidden]/",
        500,
    )
    assert "ValueError" in fields["traceback"]
