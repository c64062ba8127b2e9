from datetime import datetime

from django.contrib.auth.models import Group
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from scheduler.credentials import Credential
from scheduler.submitters.models import Ending, Submitter


class AccessRequest(models.Model):
    """A volunteer's wish to submit. The row goes when it is answered."""

    submitter = models.OneToOneField(
        Submitter, models.CASCADE, related_name="access_request", verbose_name=_("account")
    )
    why = models.CharField(_("What would you like to run?"), max_length=500)
    created_at = models.DateTimeField(_("created"), default=timezone.now)

    class Meta:
        verbose_name = _("request for access")
        verbose_name_plural = _("requests for access")

    def __str__(self) -> str:
        return str(self.submitter)


class Invitation(Credential, Ending):
    """A link that admits whoever opens it. One from a roster is for one person, and names them."""

    PREFIX = "byi"

    group = models.ForeignKey(
        Group, models.CASCADE, null=True, blank=True, related_name="+", verbose_name=_("group")
    )
    quota_bytes = models.PositiveBigIntegerField(_("disk quota"), null=True, blank=True)
    scripts = models.BooleanField(_("may run their own commands"), default=False)

    expires_at = models.DateTimeField(_("link works until"))
    max_uses = models.PositiveIntegerField(_("most uses"), null=True, blank=True)
    members = models.ManyToManyField(Submitter, related_name="+", verbose_name=_("used by"))
    created_by = models.ForeignKey(
        Submitter, models.PROTECT, related_name="invitations", verbose_name=_("created by")
    )

    username = models.CharField(_("username"), max_length=150, blank=True)
    email = models.EmailField(_("email address"), blank=True)
    first_name = models.CharField(_("first name"), max_length=150, blank=True)
    last_name = models.CharField(_("last name"), max_length=150, blank=True)

    class Meta:
        verbose_name = _("invitation")
        verbose_name_plural = _("invitations")

    def __str__(self) -> str:
        return self.email or self.username or f"{self.hint}…"

    def is_open(self, now: datetime, used: int | None = None) -> bool:
        """``used`` saves a query, where the members have been counted."""
        if self.revoked_at or min(self.expires_at, self.ends_at or self.expires_at) <= now:
            return False
        return not self.max_uses or (self.members.count() if used is None else used) < self.max_uses


class CacheEntry(models.Model):
    """The table of Django's database cache, in which all processes count failed sign-ins.

    It is a model so that ``migrate`` makes it.
    """

    cache_key = models.CharField(primary_key=True, max_length=255)
    value = models.TextField()
    expires = models.DateTimeField(db_index=True)

    class Meta:
        db_table = "batchyard_cache"

    def __str__(self) -> str:
        return self.cache_key
