"""An edit made in one process reaches others that were running before it."""

import requests

from tests.e2e.site import SERVER, Process, Site, wait_for

# What a worker does for each mail.
WORKER = """
import time
from django.utils.translation import gettext
from portal.translating.reader import speaking_to
while True:
    with speaking_to(Submitter(language="de")):
        print(gettext("Skip to the content"), flush=True)
    time.sleep(0.1)
"""
EDITOR = """
from portal.translating import editing, languages, sources
editing.add_language("he", actor=None)
for code, words in [("de", "Zur Sache"), ("he", "לתוכן")]:
    message = sources.Message("Skip to the content")
    editing.translate(languages.offered()[code], message, (words,), actor=None)
"""


def test_edits_and_a_new_language_need_no_restart(tmp_path):
    with Site(tmp_path, {"BATCHYARD_WEB_WORKERS": "1"}) as site:

        def home(code):
            return requests.get(site.url, headers={"Accept-Language": code}, timeout=30).text

        worker = Process([*SERVER, "shell", "-c", WORKER], tmp_path / "worker.log", site.env)
        try:
            worker.expect("Zum Inhalt springen")
            assert "Zum Inhalt springen" in home("de")
            assert 'dir="rtl"' not in home("he").partition("<head>")[0]

            site.manage("shell", "-c", EDITOR)

            wait_for(lambda: "לתוכן" in home("he"), "the web process")
            wait_for(lambda: "Zur Sache" in worker.output, "the worker")
            assert "Zur Sache" in home("de")
            assert '<html lang="he" dir="rtl"' in home("he")
        finally:
            worker.stop()
