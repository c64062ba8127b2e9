import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright


@contextmanager
def launched():
    """Playwright runs an event loop, under which Django refuses queries in this thread."""
    with sync_playwright() as playwright:
        names = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
        found = map(shutil.which, [*names, playwright.chromium.executable_path])
        if not (program := next(filter(None, found), None)):
            pytest.skip("Chromium is not installed.")
        yield playwright.chromium.launch(executable_path=program)
