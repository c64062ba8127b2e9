"""What a group gives its members."""

from collections.abc import Iterable
from typing import Any

from django.contrib.auth.models import Group
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.signals import m2m_changed
from django.dispatch import receiver

from scheduler.allowances.models import GroupQuota
from scheduler.audit import log
from scheduler.regulation.models import GroupShare
from scheduler.submitters.models import Submitter


@transaction.atomic
def configure(
    group: Group,
    *,
    share: float,
    quota_bytes: int | None,
    members: Iterable[Submitter],
    actor: Submitter,
) -> None:
    """Nobody's quota is lowered, since they may have filled it."""
    if share:
        GroupShare.objects.update_or_create(group=group, defaults={"share": share})
    else:
        GroupShare.objects.filter(group=group).delete()
    GroupQuota.objects.filter(group=group).delete()
    group.user_set.set(members)
    if quota_bytes:
        GroupQuota.objects.create(group=group, quota_bytes=quota_bytes)
        raise_quotas(group.user_set.all(), actor=actor)


def raise_quotas(submitters: QuerySet[Submitter], *, actor: Submitter | None) -> int:
    """Give each at least the quota of their groups. Returns how many had less."""
    floors = GroupQuota.objects.filter(group__user__in=submitters).distinct()
    return sum(
        log.update(
            submitters.filter(groups=floor.group_id, quota_bytes__lt=floor.quota_bytes),
            actor=actor,
            quota_bytes=floor.quota_bytes,
        )
        for floor in floors.order_by("-quota_bytes")
    )


@receiver(m2m_changed, sender=Submitter.groups.through)
def _welcome(instance: Any, action: str, reverse: bool, pk_set: set[int], **kwargs: Any) -> None:
    """People join through the admin, invitations and rosters, and this is where those meet."""
    if action == "post_add" and pk_set:
        joined = Submitter.objects.filter(pk__in=pk_set if reverse else [instance.pk])
        if raise_quotas(joined, actor=None) and not reverse:
            instance.refresh_from_db(fields=["quota_bytes"])  # Or its next save would undo it.
