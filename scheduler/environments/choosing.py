"""Which environment a submission gets. The same file again gets the same versions again."""

import hashlib
import secrets
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from django.db.models import Q
from django.utils import timezone

from batchyard.blueprints import Blueprint, Kind
from scheduler.apps.definition import Definition
from scheduler.batches.models import Batch
from scheduler.batches.scripts import Readable
from scheduler.batches.spec import has_own_command
from scheduler.environments import locks
from scheduler.environments.models import Environment
from scheduler.environments.reading import Reader, Unread
from scheduler.errors import Forbidden, Refusal
from scheduler.files.refs import FileRef
from scheduler.hosts.models import Pool
from scheduler.phrases import gettext as _
from scheduler.policy.locality import Want
from scheduler.site.models import SiteSettings

USUAL_SECONDS = {Kind.PIP: 10, Kind.CONDA: 60}
"""A guess at how long a host takes to build one."""


def of_app(
    definition: Definition, files: Mapping[str, FileRef], find: Callable[[str], Readable | None]
) -> Blueprint | None:
    """Its file may be any in the app's folder."""
    _check_alone(definition.env, definition.image or definition.vm)
    return Reader(files, find).read(definition.env.removeprefix("./")) if definition.env else None


def _check_alone(env: str, image: str) -> None:
    if env and image:
        text = _("An image brings its own software. Install the packages in it, or use no image.")
        raise Refusal("invalid", text, field="env")


class Choice:
    """Call `check`, and then `give_to` the new batch."""

    def __init__(self, definition: Definition, spec: Mapping[str, Any]) -> None:
        self.warnings: list[str] = []
        self._spec = spec
        self._blueprint = definition.blueprint

    def check(self, files: Iterable[FileRef], find: Callable[[str], Readable | None]) -> None:
        if not (name := self._spec.get("env")):
            return
        if not has_own_command(self._spec):
            text = _("An app brings its own software. Leave “env” out, or give your own command.")
            raise Refusal("invalid", text, field="env")
        _check_alone(name, self._spec.get("image") or self._spec.get("vm", ""))
        reader = Reader({file.name: file for file in files}, find)
        with suppress(Unread):
            self._blueprint = reader.read(name.removeprefix("./"))
            _check_addresses(self._blueprint)
        if reader.drops_defaults:
            self.warnings.append(_("Hosts use conda-forge in place of the channel “defaults”."))

    def give_to(self, batch: Batch, earlier: Batch | None) -> None:
        """The environment may be new, and is to be saved before the batch."""
        if blueprint := self._blueprint:
            batch.environment = chosen = self._environment(blueprint, batch, earlier)
            want = Want(blueprint.kind, chosen.digest, seconds=USUAL_SECONDS[blueprint.kind])
            batch.wants = [*batch.wants, want]

    def _environment(
        self, blueprint: Blueprint, batch: Batch, earlier: Batch | None
    ) -> Environment:
        """An app's is shared by its submitters, but for one who has asked for fresh versions."""
        owners: list[int | None] = [batch.submitter_id]
        if not self._spec.get("fresh_env"):
            owners += [] if batch.own_command else [None]
            latest = (_latest(blueprint, batch, owner) for owner in owners)
            if known := _inherited(blueprint, batch, earlier) or next(filter(None, latest), None):
                return known
        # A stranger's host must not get to choose the versions for all of an app's submitters.
        owner = owners[0] if batch.reach == Pool.FOREIGN else owners[-1]
        key, stored = _key(blueprint, batch, owner, batch.reach), msgspec.to_builtins(blueprint)
        return Environment(secrets.token_hex(32), key, stored, timezone.now())


def _inherited(blueprint: Blueprint, batch: Batch, earlier: Batch | None) -> Environment | None:
    """That of the batch which this one repeats, if the same hosts may set its versions or have."""
    if not (earlier and earlier.app_id == batch.app_id and (before := earlier.environment)):
        return None
    fits = earlier.reach == batch.reach or locks.within(before, batch.reach)
    return before if fits and before.blueprint == blueprint else None


def _latest(blueprint: Blueprint, batch: Batch, owner: int | None) -> Environment | None:
    """One that was made for a narrower reach will do once a host there has set its versions."""
    *narrower, same = (_key(blueprint, batch, owner, at) for at in locks.pools_within(batch.reach))
    fitting = Environment.objects.filter(Q(key=same) | Q(key__in=narrower, locks__isnull=False))
    return fitting.order_by("created_at").last()


def _key(blueprint: Blueprint, batch: Batch, owner: int | None, reach: str) -> str:
    app = None if batch.own_command else batch.version_id
    return hashlib.sha256(msgspec.json.encode([owner, app, reach, blueprint])).hexdigest()


def _check_addresses(blueprint: Blueprint) -> None:
    entries = (*blueprint.requirements, *blueprint.dependencies, *blueprint.channels)
    named = next((entry for entry in entries if "://" in entry), None)
    if named and not SiteSettings.load().rules.allow_network:
        text = _("This pool gives jobs no network, so leave “%(entry)s” out, or ask an admin.")
        raise Forbidden("network_not_allowed", text, field="env", entry=named[:200])
