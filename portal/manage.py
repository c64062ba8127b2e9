"""The ``batchyard-server`` command."""

import os
import sys

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
    try:
        _check_settings()
        execute_from_command_line(["batchyard-server", *sys.argv[1:]])
    except KeyboardInterrupt:
        sys.exit(130)


def _check_settings() -> None:
    try:
        database = settings.DATABASES["default"]
    except (ValueError, ImproperlyConfigured) as error:
        sys.exit(f"A variable in the environment has a wrong value: {error}")
    if os.environ.get("DATABASE_URL") and "postgresql" not in str(database.get("ENGINE")):
        sys.exit("DATABASE_URL must look like postgres://USER:PASSWORD@HOST/NAME, or be unset.")


if __name__ == "__main__":
    main()
