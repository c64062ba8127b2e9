from django.contrib.contenttypes.models import ContentType
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from scheduler.submitters.models import Submitter


class Change(models.Model):
    """``fields`` maps each field's name to its old and new value. No actor means the server."""

    class Action(models.TextChoices):
        ADDED = "added", pgettext_lazy("change", "added")
        CHANGED = "changed", pgettext_lazy("change", "changed")
        DELETED = "deleted", pgettext_lazy("change", "deleted")

    at = models.DateTimeField(_("time"), default=timezone.now)
    actor = models.ForeignKey(
        Submitter, models.PROTECT, null=True, related_name="+", verbose_name=_("who")
    )
    action = models.CharField(_("action"), max_length=10, choices=Action)
    kind = models.ForeignKey(
        ContentType,
        models.PROTECT,
        db_index=False,
        related_name="+",
        verbose_name=pgettext_lazy("of a thing that was changed", "kind"),
    )
    object_id = models.CharField(max_length=64)
    label = models.CharField(_("name"), max_length=200)
    fields = models.JSONField(default=dict)

    class Meta:
        verbose_name = pgettext_lazy("noun", "change")
        verbose_name_plural = _("log of changes")
        indexes = [models.Index(fields=["kind", "object_id"], name="change_by_object")]

    def __str__(self) -> str:
        return self.label
