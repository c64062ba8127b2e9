"""Keeping the project's private key off the server, signing with it, and changing it."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from scheduler.audit import log
from scheduler.boinc import keys, signing
from scheduler.boinc.models import ProjectKey, Signature
from scheduler.dispatch import news
from scheduler.errors import Refusal
from scheduler.site.models import SiteSettings


@contextmanager
def _changing() -> Iterator[None]:
    """One transaction, which is logged as a change of the site's settings."""
    with transaction.atomic():
        before = _custody()
        yield
        pairs = {name: [before[name], now] for name, now in _custody().items()}
        changes = {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
        log.noted(SiteSettings.load(), changes, actor=None)


def _custody() -> dict[str, int | bool]:
    key = signing.current()
    return {"project_key": key.number, "key_on_server": bool(key.sealed)}


def export() -> str:
    """The private key, as PEM."""
    return keys.to_pem(_private(None))


def _private(pem: str | None) -> keys.Private:
    """The key in use: the one that is brought, or else the server's."""
    key = signing.current()
    if pem is None:
        if private := signing.private_half(key):
            return private
        text = "The private key is not on this server. Give the file that it was exported to."
        raise Refusal("no_key", text)
    if not (private := keys.from_pem(pem)) or keys.public_text(private) != key.public:
        text = "That is not this project's private key. Give the file that was last exported."
        raise Refusal("wrong_key", text)
    return private


@_changing()
def remove(pem: str) -> None:
    """Only somebody who has a copy may. What is in use is signed first, so no work stops."""
    sign(pem)
    ProjectKey.objects.update(sealed="")


@_changing()
def put_back(pem: str) -> None:
    ProjectKey.objects.filter(pk=signing.current().pk).update(**signing.columns_of(_private(pem)))
    news.announce()


def sign(pem: str) -> None:
    """Sign all the files in use, with a key that is not kept."""
    private = _private(pem)
    md5s = {md5 for files in signing.files_in_use().values() for md5 in files}
    _keep({md5: keys.sign(private, md5) for md5 in md5s})


def add_signatures(lines: str) -> None:
    """Each line has a file's MD5, and its signature in hex, made elsewhere."""
    public, found = signing.current().public, {}
    for number, line in enumerate(lines.splitlines(), 1):
        if not line.strip():
            continue
        try:
            md5, signature = line.split()
            raw = bytes.fromhex(signature)
        except ValueError:
            text = "Line %(number)d is not an MD5 and a signature in hex, so nothing was added."
            raise Refusal("invalid", text, number=number) from None
        if not keys.is_signature(raw, md5, public):
            text = "Line %(number)d was not signed with this project's key, so nothing was added."
            raise Refusal("wrong_key", text, number=number)
        found[md5] = keys.block(raw)
    _keep(found)


def _keep(texts: dict[str, str]) -> None:
    key = signing.current()
    rows = [Signature(key=key, md5=md5, text=text) for md5, text in texts.items()]
    Signature.objects.bulk_create(rows, ignore_conflicts=True)
    news.announce()


@_changing()
def change(pem: str | None = None, *, lost: bool = False) -> None:
    """Make a new key, on the server. Clients follow, unless the old one is ``lost``."""
    old, new = signing.current(), signing.columns_of(keys.generate())
    if not lost:  # The client strips the key before it checks the signature.
        md5 = keys.md5_of(new["public"].strip().encode())
        new["endorsement"] = keys.sign(_private(pem), md5)
    ProjectKey.objects.update(sealed="")
    Signature.objects.all().delete()
    ProjectKey.objects.create(number=old.number + 1, **new)
    news.announce()
