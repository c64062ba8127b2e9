"""Changing what many submitters are allowed, at once."""

from typing import Any

from django.contrib.auth.models import Group
from django.db.models import QuerySet

from scheduler.audit import log
from scheduler.dispatch import news
from scheduler.submitters.models import Submitter


def change(submitters: QuerySet[Submitter], *, actor: Submitter, **values: Any) -> None:
    """``values`` are some of ``quota_bytes``, ``share`` and ``scripts``."""
    if values:
        log.update(submitters, actor=actor, **values)
        news.announce()  # Jobs that were not allowed may be now.


def add_to(group: Group, submitters: QuerySet[Submitter], *, actor: Submitter) -> None:
    with log.changing(group, actor=actor):
        group.user_set.add(*submitters)
