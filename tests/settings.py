"""The real settings, on a throwaway data folder, with tasks run in the test's own process."""

import atexit
import os
import shutil
import tempfile

os.environ["BATCHYARD_DATA"] = tempfile.mkdtemp(prefix="batchyard-tests-")
atexit.register(shutil.rmtree, os.environ["BATCHYARD_DATA"], ignore_errors=True)

from portal.settings import *  # noqa: E402, F403
from portal.settings import DATA_DIR, DATABASES  # noqa: E402

if "sqlite" in DATABASES["default"]["ENGINE"]:
    # A file, so that threads can race as they do in production.
    DATABASES["default"]["TEST"] = {"NAME": DATA_DIR / "tests.sqlite3"}

CELERY_TASK_ALWAYS_EAGER = True
CELERY_TASK_EAGER_PROPAGATES = True
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
TRANSLATIONS_POLL_SECONDS = None  # A query now and then would upset the tests that count them.
WHITENOISE_AUTOREFRESH = True
SUBMITTER_RATE = HOST_RATE = 0  # Tests' submitters have the same ids, and would share allowances.
