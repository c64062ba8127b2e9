"""``check`` is part of ``make lint``, and ``record`` is ``make record``."""

import argparse
import os
import sys

import django

RECORDS = ["interfaces", "messages", "site"]


def check():
    from tests.compatibility import interfaces

    if breaks := interfaces.breaks():
        sys.exit("\n".join([*breaks, "These break what was released: see docs/compatibility.md."]))
    print("Nothing that was released is broken.")


def record(names):
    from tests.compatibility import interfaces, messages, sites

    for name, module in zip(RECORDS, [interfaces, messages, sites], strict=True):
        if name in names:
            print(module.record())


def main():
    parser = argparse.ArgumentParser("python -m tests.compatibility")
    parser.add_argument("action", choices=["check", "record"])
    parser.add_argument("only", nargs="?", choices=RECORDS)
    arguments = parser.parse_args()
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    if arguments.action == "check":
        check()
    else:
        record([arguments.only] if arguments.only else RECORDS)


if __name__ == "__main__":
    main()
