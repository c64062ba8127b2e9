"""The real settings, and an app that rigs each of the server's processes."""

from portal.settings import *  # noqa: F403
from portal.settings import INSTALLED_APPS

INSTALLED_APPS = [*INSTALLED_APPS, "tests.faults.rigging.Rigging"]
