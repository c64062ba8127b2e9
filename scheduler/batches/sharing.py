"""Letting a group see a batch, or control it too."""

from django.contrib.auth.models import Group
from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from scheduler.batches import lifecycle
from scheduler.batches.models import Batch
from scheduler.errors import Forbidden
from scheduler.reasons import because
from scheduler.submitters import notices
from scheduler.submitters.models import Notice, Submitter


def groups_open_to(user: Submitter) -> QuerySet[Group]:
    return user.groups.order_by("name")


def not_a_member() -> Forbidden:
    text = _("You can share only with a group that you belong to. Ask an admin to add you.")
    return Forbidden("not_a_member", text, field="group")


@transaction.atomic
def share(batch: Batch, group: Group, *, full: bool, actor: Submitter) -> None:
    """Share a batch, or change how. The members are told the first time."""
    _lock_for_owner(batch, actor)
    if not groups_open_to(actor).filter(pk=group.pk).exists():
        raise not_a_member()
    if batch.sharings.filter(group=group, full=full).exists():
        return
    _sharing, is_new = batch.sharings.update_or_create(group=group, defaults={"full": full})
    code = "batch_shared_in_full" if full else "batch_shared"
    lifecycle.record(batch, because(code, group=group.name), actor=actor)
    if is_new:
        _tell_members(batch, group, actor)


@transaction.atomic
def unshare(batch: Batch, group: Group, *, actor: Submitter) -> None:
    """The owner can stop sharing even after leaving the group."""
    _lock_for_owner(batch, actor)
    if batch.sharings.filter(group=group).delete()[0]:
        lifecycle.record(batch, because("batch_unshared", group=group.name), actor=actor)


def _lock_for_owner(batch: Batch, actor: Submitter) -> None:
    lifecycle.lock(batch)
    if actor.pk != batch.submitter_id:
        raise Forbidden("not_owner", _("Only its owner can change who a batch is shared with."))


def _tell_members(batch: Batch, group: Group, owner: Submitter) -> None:
    values = {"batch": batch.pk, "name": batch.name, "owner": owner.username, "group": group.name}
    members = Submitter.objects.filter(groups=group, is_active=True).exclude(pk=owner.pk)
    for member in members.values_list("pk", flat=True):
        notices.tell(member, Notice.Code.BATCH_SHARED, **values)
