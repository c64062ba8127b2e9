"""The versions that all of a batch's hosts must keep to.

A host reports them, so they are checked, and they count only for the batches that reach its pool.
They name no address, and can only narrow what the file asks for.
"""

import re
from collections.abc import Iterable
from datetime import datetime

import msgspec
from django.db import transaction
from packaging.utils import canonicalize_name
from packaging.version import Version

from batchyard.blueprints import Built, Package, Source
from scheduler.environments.models import Environment, Lock
from scheduler.errors import Refusal
from scheduler.hosts.models import Host
from scheduler.phrases import gettext as _
from scheduler.policy.matching import POOLS

MAX_PACKAGES = 5000
MAX_LOCKS = 20
"""Of an environment in one pool."""

_WORD = re.compile(r"\w[\w.+!-]{0,127}", re.ASCII)
_PYTHON = re.compile(r"(\d\.\d\d?)?")


def pools_within(reach: str) -> tuple[str, ...]:
    return POOLS[: POOLS.index(reach) + 1]


def within(environment: Environment, reach: str) -> list[Lock]:
    """The oldest first."""
    return list(environment.locks.filter(pool__in=pools_within(reach)).order_by("pk"))


def pins_for(environment: Environment, reach: str, host: Host) -> list[Package]:
    return _pins(within(environment, reach), host.platform)


@transaction.atomic
def accept(environment: Environment, reach: str, host: Host, built: Built, now: datetime) -> bool:
    """Whether a build has the locked versions. What it adds to them is locked from now on."""
    packages, python = _checked(built.packages), ".".join(built.python.split(".")[:2])
    if not _PYTHON.fullmatch(python):
        raise _unreadable()
    Environment.objects.select_for_update(no_key=True).filter(pk=environment.pk).first()
    if not _agrees(packages, pins_for(environment, reach, host)):
        return False
    locks = within(environment, host.pool)
    alike = (lock for lock in locks if (lock.platform, lock.python) == (host.platform, python))
    is_new = all(lock.packages != packages for lock in alike)
    if is_new and sum(lock.pool == host.pool for lock in locks) < MAX_LOCKS:
        environment.locks.create(
            pool=host.pool,
            platform=host.platform,
            python=python,
            stored_packages=msgspec.to_builtins(packages),
            created_at=now,
        )
    return True


def _pins(locks: Iterable[Lock], platform: str) -> list[Package]:
    """A version holds on every platform, and a conda package's build on its own."""
    pins = {
        (each.source, each.name): (
            each if lock.platform == platform else msgspec.structs.replace(each, build="")
        )
        for lock in sorted(locks, key=lambda lock: lock.platform == platform)
        for each in lock.packages
    }
    return sorted(pins.values())


def _agrees(packages: Iterable[Package], pins: Iterable[Package]) -> bool:
    pinned = {(pin.source, pin.name): pin for pin in pins}
    pairs = ((each, pinned.get((each.source, each.name), each)) for each in packages)
    return all(each.version == pin.version and pin.build in ("", each.build) for each, pin in pairs)


def _checked(packages: list[Package]) -> list[Package]:
    """They become lines in other hosts' files."""
    words = (word for each in packages for word in (each.name, each.version, each.build or "0"))
    if len(packages) > MAX_PACKAGES or not all(map(_WORD.fullmatch, words)):
        raise _unreadable()
    try:
        named = {(each.source, each.name): each for each in map(_normalised, packages)}
    except ValueError:
        raise _unreadable() from None
    return sorted(named.values())


def _normalised(package: Package) -> Package:
    if package.source is Source.CONDA:
        return package
    name = canonicalize_name(package.name, validate=True)
    return Package(package.source, name, str(Version(package.version)))


def _unreadable() -> Refusal:
    return Refusal("invalid", _("The list of installed packages cannot be read."))
