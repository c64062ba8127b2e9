"""For ``make lint``: both OpenAPI descriptions, as served, are valid and raise no warning."""

import os
import sys

import django

ADDRESSES = ["/api/v1/schema/", "/dispatch/v1/schema/"]


def main():
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from django.test import Client
    from drf_spectacular.drainage import GENERATOR_STATS
    from drf_spectacular.validation import validate_schema

    for address in ADDRESSES:
        description = Client(SERVER_NAME="localhost").get(address).json()
        validate_schema(description)
        print(f"{address} is valid, with {len(description['paths'])} paths.")
    if GENERATOR_STATS:
        sys.exit("Mend the warnings above.")


if __name__ == "__main__":
    main()
