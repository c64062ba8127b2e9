"""Promises that every page keeps."""

import json
import re

import pytest

from scheduler.files import uploads
from scheduler.submitters import accounts
from tests.factories import FakeHost, make_app, make_batch

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def pages(browser, submitter, tmp_path):
    """Each page, with markup wherever a user, a host or an app can put text."""
    text = json.dumps(MARKUP)
    toml = f"""
        name = "marked"
        title = {text}
        description = {text}
        command = ["true"]
        params.p = {{type = "choice", choices = [{text}], label = {text}, help = {text}}}
    """
    make_app(tmp_path, toml)
    job = {"name": MARKUP, "params": {MARKUP: MARKUP}}
    batch = make_batch(submitter, name=MARKUP, command=[MARKUP], jobs=[job], outputs=[MARKUP])
    host = FakeHost(MARKUP, platform=MARKUP)
    host.finish(host.take()[0], {MARKUP: MARKUP.encode()}, stderr=MARKUP.encode())
    uploads.create(submitter, 1, name=MARKUP)
    accounts.issue_token(submitter, MARKUP)

    below_batch = ["", "jobs/0/", "cancel/", "delete/", f"jobs/?name=no{MARKUP}"]
    paths = ["/", "/usage/", "/notices/", "/hosts/", "/tokens/", "/batches/new/"]
    paths += ["/batches/new/marked/", *(f"/batches/{batch.pk}/{path}" for path in below_batch)]
    responses = [browser.get(path, follow=True) for path in paths]
    for form in ({"command": MARKUP, "preview": "1"}, {"command": f"'{{{MARKUP}}}'"}):
        responses.append(browser.post("/batches/new/script/", {"source": "none"} | form))
    responses.append(browser.post(f"/batches/{batch.pk}/delete/", follow=True))
    return [response.text for response in responses]


def test_text_of_users_stays_text(pages):
    for page in pages:
        assert "&lt;img" in page
        assert "<img src=x" not in page


def test_nothing_is_inline_or_from_another_site(pages):
    for page in pages:
        assert not re.search(r"<style|<script(?![^>]* src=)|<[^>]* style=", page)
        assert not re.search(r"(src|href)=\"(https?:)?//", page)
