"""Sharing a batch with a group."""

from collections.abc import Iterable

from django.contrib.auth.models import Group
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response

from scheduler.batches import sharing
from scheduler.errors import Refusal, suggestion
from scheduler.keys import Keys
from submit_api import parsing
from submit_api.serializers.batches import BatchSerializer
from submit_api.views.base import BatchView


class GroupQuery(s.Serializer):
    group = s.CharField(max_length=150, help_text="Its name.")


class GrantSerializer(Keys, GroupQuery):
    full = s.BooleanField(default=False, help_text="Let its members control the batch too.")


def _named(name: str, groups: Iterable[Group]) -> Group:
    """The same words whether or not such a group exists elsewhere."""
    known = {group.name: group for group in groups}
    if name not in known:
        text = _("You are in no group called “%(name)s”. %(hint)s")
        hint = suggestion(name, known) or _("Ask an admin to add you to one.")
        raise Refusal("unknown_group", text, field="group", name=name, hint=hint)
    return known[name]


class Sharing(BatchView):
    serializer_class = BatchSerializer
    owner_only = True

    @extend_schema(request=GrantSerializer)
    def post(self, request: Request, id: int) -> Response:
        """Share the batch with a group of yours, or change how."""
        grant = GrantSerializer.read(parsing.body(request))
        group = _named(grant["group"], sharing.groups_open_to(self.submitter))
        sharing.share(self.batch, group, full=grant["full"], actor=self.submitter)
        return Response(self.get_serializer(self.batch).data)

    @extend_schema(parameters=[GroupQuery], responses={200: BatchSerializer})
    def delete(self, request: Request, id: int) -> Response:
        """Stop sharing the batch with a group, even one that you have left."""
        shared_with = Group.objects.filter(sharings__batch=self.batch)
        groups = [*shared_with, *sharing.groups_open_to(self.submitter)]
        group = _named(self.query(GroupQuery)["group"], groups)
        sharing.unshare(self.batch, group, actor=self.submitter)
        return Response(self.get_serializer(self.batch).data)
