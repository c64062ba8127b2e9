"""What a host that asks for a place is after, if it may have that."""

from typing import NamedTuple

from django.utils.translation import gettext as _

from batchyard.relays import Join
from scheduler.broadcasts import copies
from scheduler.datasets import using
from scheduler.dispatch import assignments, checkpoints, transfers
from scheduler.errors import NotFound
from scheduler.files.refs import FileRef
from scheduler.hosts.models import Host


class Errand(NamedTuple):
    name: str
    size: int | None
    takers: int | None = None  # The most hosts that can be after the file for the same reason.
    batch: int | None = None
    broadcast: int | None = None


def of(host: Host, join: Join) -> Errand:
    """A host may get from its peers only what it could download."""
    return _for_broadcast(host, join) if join.broadcast else _for_attempt(host, join)


def _for_broadcast(host: Host, join: Join) -> Errand:
    broadcast = copies.broadcast_for(host, join.broadcast)
    if join.sha256 not in ("", broadcast.sha256):
        raise NotFound("not_found", _("The broadcast is of another file."))
    size = broadcast.size if join.sha256 else None
    return Errand(broadcast.name, size, broadcast.copies.count(), broadcast=broadcast.pk)


def _for_attempt(host: Host, join: Join) -> Errand:
    attempt = transfers.own_attempt(host, join.attempt)
    content, batch = transfers.content_for(attempt, join.sha256), attempt.job.batch
    recipe = batch.plan.recipe
    shared = _name_among([*attempt.program.files, *recipe.sent_files], join.sha256)
    if name := shared or using.name_of(recipe.datasets, join.sha256):
        takers = None if batch.grows else (batch.total - batch.done) * batch.quorum
        return Errand(name, content.size, takers, batch.pk)
    # Nobody is waited for on account of one job's own file. Any who come go behind this host.
    own = [*assignments.inputs_of(attempt.job), *checkpoints.files_for(attempt)]
    return Errand(_name_among(own, join.sha256), content.size, 1, batch.pk)


def _name_among(files: list[FileRef], sha256: str) -> str:
    return next((file.name for file in files if file.sha256 == sha256), "")
