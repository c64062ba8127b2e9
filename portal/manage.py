"""The ``batchyard-server`` command."""

import gc
import os
import sys

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

_URLS = {
    "DATABASE_URL": (["postgres", "postgresql"], "postgres://USER:PASSWORD@HOST/NAME"),
    "REDIS_URL": (["redis", "rediss", "redis+socket"], "redis://HOST:6379/0"),
}


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
    # Imports, migrations and dispatch make objects by the thousand. At the usual threshold,
    # searching them for cycles would take a sixth of the time or more.
    gc.set_threshold(20_000)
    try:
        _check_settings()
        execute_from_command_line(["batchyard-server", *sys.argv[1:]])
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()  # Or Python would search all of Django again on its way out.


def _check_settings() -> None:
    for variable, (schemes, example) in _URLS.items():
        if (url := os.environ.get(variable)) and url.partition("://")[0] not in schemes:
            sys.exit(f"{variable} must look like {example}, or be unset.")
    try:
        settings.INSTALLED_APPS  # noqa: B018  The first use loads them.
    except (ValueError, ImproperlyConfigured) as error:
        sys.exit(f"A variable in the environment has a wrong value: {error}")


if __name__ == "__main__":
    main()
