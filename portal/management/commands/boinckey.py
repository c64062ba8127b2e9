import os
import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from portal.management.base import SiteCommand
from scheduler.boinc import custody, keys, signing


class Command(SiteCommand):
    help = "Show or manage the key that signs programs for BOINC clients. A FILE of - is a pipe."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action")
        for name, text in {
            "export": "write the private key to a new file",
            "remove": "delete the server's private key, given a copy of it",
            "sign": "sign the apps with a private key, which is not kept",
            "add": "add signatures made elsewhere: lines of an MD5 and its signature in hex",
            "import": "keep the private key on the server again",
        }.items():
            actions.add_parser(name, help=text).add_argument("file", metavar="FILE")
        actions.add_parser("unsigned", help="list the MD5 and the name of each unsigned file")
        change = actions.add_parser("change", help="make a new key").add_mutually_exclusive_group()
        change.add_argument("--old", dest="file", metavar="FILE", help="the old key, if not here")
        change.add_argument(
            "--lost", action="store_true", help="every client must then add the project again"
        )

    def handle(self, *args: Any, action: str | None, file: str = "", **options: Any) -> None:
        match action:
            case "unsigned":
                return self._list_unsigned()
            case "export":
                return self._export(file)
            case "remove":
                custody.remove(_read(file))
            case "sign":
                custody.sign(_read(file))
            case "add":
                custody.add_signatures(_read(file))
            case "import":
                custody.put_back(_read(file))
            case "change":
                custody.change(_read(file) if file else None, lost=options["lost"])
        return self._show()

    def _export(self, file: str) -> None:
        if file == "-":
            self.say(custody.export())
            return
        _write(file, custody.export())
        self.say(f"The private key is in {file}. Keep that on another machine.")
        self.say(f"To delete the server's own copy, run “batchyard-server boinckey remove {file}”.")

    def _list_unsigned(self) -> None:
        for version, files in signing.unsigned().items():
            for md5, name in files.items():
                self.say(f"{md5} {version.app.name} {version.number} {name}")

    def _show(self) -> None:
        key = signing.current()
        name = f"Key {key.number} ({keys.md5_of(key.public.encode())[:16]})"
        if signing.private_half(key):
            self.say(f"{name} is on this server, which signs each program by itself.")
        elif key.sealed:
            self.say(f"{name} cannot be read, since the site's secret key has changed.")
        else:
            self.say(f"{name} is kept off this server.")
        for version in signing.unsigned():
            self.say(signing.warning(version))


def _read(file: str) -> str:
    try:
        return sys.stdin.read() if file == "-" else Path(file).read_text(errors="replace")
    except OSError as error:
        raise CommandError(f"{file} cannot be read: {error.strerror}.") from error


def _write(file: str, pem: str) -> None:
    try:
        with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as target:
            target.write(pem)
    except OSError as error:
        raise CommandError(f"{file} cannot be made: {error.strerror}. Name a new file.") from error
