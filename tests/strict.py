"""With ``pytest -p tests.strict`` and ``BATCHYARD_NO_SKIPS=1``, a skipped test fails.

CI installs every tool that a test needs, so a skip there means that something went untested.
"""

import os

import pytest


def _fail_if_skipped(report):
    if os.environ.get("BATCHYARD_NO_SKIPS") and report.skipped and not hasattr(report, "wasxfail"):
        _path, _line, reason = report.longrepr
        report.outcome, report.longrepr = "failed", f"No test may be skipped here. {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))
