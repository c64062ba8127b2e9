"""How hosts join, describe themselves and leave."""

from typing import Any

from django.utils.translation import gettext as _

from batchyard import wire
from scheduler.errors import Forbidden, Refusal
from scheduler.hosts.models import EnrolmentToken, Host, Pool
from scheduler.keys import value_fault
from scheduler.reasons import storable
from scheduler.submitters.models import Submitter

MAX_ATTRIBUTES = 200


def pools_open_to(user: Submitter) -> list[Pool]:
    """A host sees the files of the jobs that it runs, so only admins add trusted ones."""
    return list(Pool) if user.is_superuser else [Pool.FOREIGN]


def issue_token(pool: str, owner: Submitter | None = None) -> str:
    """Make an enrolment token and return its secret. With no owner, it is the site's."""
    if owner and pool not in pools_open_to(owner):
        text = _("Only an admin can add hosts to the %(pool)s pool.")
        raise Forbidden("permission_denied", text, pool=Pool(pool).label)
    return EnrolmentToken.issue(pool=pool, owner=owner)[1]


def enrol(token: EnrolmentToken, machine: wire.Machine) -> tuple[Host, str]:
    """Add a host to the token's pool, and return it with its own credential."""
    return Host.issue(pool=token.pool, owner_id=token.owner_id, **described(machine))


def described(machine: wire.Machine) -> dict[str, Any]:
    """The fields of a host that it may set itself."""
    attributes = machine.attributes
    if len(attributes) > MAX_ATTRIBUTES or any(
        map(value_fault, [*attributes, *attributes.values()])
    ):
        text = _("A host can have at most %(limit)d attributes, each plain text or a number.")
        raise Refusal("invalid", text, limit=MAX_ATTRIBUTES)
    return {
        "name": storable(machine.name, 200),
        "platform": storable(machine.platform, 100),
        "cpus": min(max(machine.cpus, 0), 100_000),
        "memory_bytes": min(max(machine.memory_bytes, 0), 2**60),
        "allow_scripts": machine.allow_scripts,
        "attributes": attributes,
        "agent_version": storable(machine.agent_version, 40),
    }
