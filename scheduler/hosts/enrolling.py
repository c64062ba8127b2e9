"""How hosts join, describe themselves and leave."""

import re
from itertools import count
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from batchyard import wire
from scheduler.audit import log
from scheduler.errors import Forbidden, Refusal
from scheduler.hosts.models import EnrolmentToken, Host, Pool, Standing
from scheduler.keys import value_fault
from scheduler.phrases import storable
from scheduler.submitters.models import Submitter
from scheduler.volunteers import for_clients

MAX_ATTRIBUTES = 200
MAX_NAME_LENGTH = 200
_NUMBER_LENGTH = len(" (1000000)")


def pools_open_to(user: Submitter) -> list[Pool]:
    """A host sees the files of the jobs that it runs, so only admins add trusted ones."""
    return list(Pool) if user.is_superuser else [Pool.FOREIGN]


def require_open(pool: str, owner: Submitter | None) -> None:
    if owner and pool not in pools_open_to(owner):
        text = _("Only an admin can add hosts to the %(pool)s pool.")
        raise Forbidden("permission_denied", text, pool=Pool(pool).label)


@transaction.atomic
def issue_token(pool: str, owner: Submitter | None = None) -> str:
    """Make an enrolment token and return its secret. With no owner, it is the site's."""
    require_open(pool, owner)
    token, secret = EnrolmentToken.issue(pool=pool, owner=owner)
    log.added(token, actor=owner)
    return secret


def tokens_managed_by(user: Submitter) -> QuerySet[EnrolmentToken]:
    tokens = EnrolmentToken.objects.filter(revoked_at=None)
    return tokens if user.is_superuser else tokens.filter(owner=user)


def revoke(credential: Host | EnrolmentToken, *, actor: Submitter) -> None:
    with log.changing(credential, actor=actor):
        credential.revoke()


@transaction.atomic
def enrol(token: EnrolmentToken, machine: wire.Machine, **fields: Any) -> tuple[Host, str]:
    """Add a host to the token's pool, and return it with its own credential."""
    # Agents that start together take turns, so that each sees the names of those before it.
    if not EnrolmentToken.objects.select_for_update().filter(pk=token.pk, revoked_at=None).first():
        text = _("The enrolment token is unknown or revoked. Get one from “Add a host”.")
        raise Forbidden("permission_denied", text)
    require_open(token.pool, token.owner)  # They may be an admin no longer.
    banned = Host.objects.filter(Q(token=token) | Q(owner=token.owner_id), standing=Standing.BANNED)
    wanted = storable(machine.name, MAX_NAME_LENGTH)
    if any(_is_called(name, wanted) for name in banned.values_list("name", flat=True)):
        raise ban_notice()
    fields |= described(machine) | for_clients.inherited(token)
    return Host.issue(pool=token.pool, owner_id=token.owner_id, token=token, **fields)


def ban_notice() -> Forbidden:
    return Forbidden("host_banned", _("This host is banned. Ask an admin to put it back."))


def described(machine: wire.Machine, host: Host | None = None) -> dict[str, Any]:
    """The fields of a host that it may set itself."""
    attributes = machine.attributes
    if len(attributes) > MAX_ATTRIBUTES or any(
        map(value_fault, [*attributes, *attributes.values()])
    ):
        text = _("A host can have at most %(limit)d attributes, each plain text or a number.")
        raise Refusal("invalid", text, limit=MAX_ATTRIBUTES)
    return {
        "name": _distinct_name(storable(machine.name, MAX_NAME_LENGTH), host),
        "platform": storable(machine.platform, 100),
        "cpus": min(max(machine.cpus, 0), 100_000),
        "memory_bytes": min(max(machine.memory_bytes, 0), 2**60),
        "disk_bytes": min(max(machine.disk_bytes, 0), 2**60),
        "gpus": min(max(machine.gpus, 0), 1000),
        "runners": [name.value for name in wire.RunnerName if name in machine.runners],
        "allow_scripts": machine.allow_scripts,
        "allow_network": machine.allow_network,
        "app_names": [storable(name, 60) for name in machine.app_names[:1000]],
        "keeps": [storable(kind, 20) for kind in machine.keeps[:20]],
        "cache_bytes": min(max(machine.cache_bytes, 0), 2**60),
        "attributes": attributes,
        "agent_version": storable(machine.agent_version, 40),
    }


def has_changed(host: Host, machine: wire.Machine) -> bool:
    """Whether a client that describes itself at every call says anything new."""
    plain = (name for name in machine.__struct_fields__ if name != "name")
    differs = any(getattr(host, name) != getattr(machine, name) for name in plain)
    return differs or not _is_called(host.name, machine.name)


def _stem(wanted: str) -> str:
    return wanted[: MAX_NAME_LENGTH - _NUMBER_LENGTH]


def _is_called(name: str, wanted: str) -> bool:
    return name == wanted or bool(re.fullmatch(rf"{re.escape(_stem(wanted))} \(\d+\)", name))


def _distinct_name(wanted: str, host: Host | None) -> str:
    """The name, or “name (2)” if an enrolled host has it. A host keeps the number that it got."""
    stem, enrolled = _stem(wanted), Host.objects.enrolled()
    if host:
        fits = _is_called(host.name, wanted)
        if fits and not enrolled.filter(name=host.name, pk__lt=host.pk).exists():
            return host.name
    taken = set(enrolled.filter(name__startswith=stem).values_list("name", flat=True))
    names = (f"{stem} ({number})" if number > 1 else wanted for number in count(1))
    return next(name for name in names if name not in taken)
