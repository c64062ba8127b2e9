import hashlib
import math
from typing import Any

from django.contrib.auth import hashers
from django.contrib.auth.models import AbstractUser
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models, transaction
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from scheduler.credentials import Credential
from scheduler.site.models import SiteSettings

MAX_SHARE = 1_000_000
_HASHES = ("password", "boinc_hash", "boinc_email")


def boinc_digest(password: str, email: str) -> str:
    """What a BOINC client sends in place of a password. It lowers only ASCII letters."""
    return hashlib.md5(password.encode() + email.encode().lower()).hexdigest()


class Fate(models.TextChoices):
    """What becomes of a deactivated account's batches and hosts."""

    KEEP = "keep", _("Keep the batches, and revoke the hosts")
    HAND_OVER = "hand_over", _("Hand the batches and hosts over to another account")
    DELETE = "delete", _("Delete the batches for good, and revoke the hosts")


class Ending(models.Model):
    """When an account is deactivated, and what then becomes of what it has."""

    ends_at = models.DateTimeField(_("end date"), null=True, blank=True)
    fate = models.CharField(_("at the end"), max_length=10, choices=Fate, default=Fate.KEEP)
    heir = models.ForeignKey(
        "scheduler.Submitter",
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="+",
        verbose_name=_("hand over to"),
    )

    class Meta:
        abstract = True


class Submitter(AbstractUser, Ending):  # noqa: DJ008  AbstractUser has __str__.
    quota_bytes = models.PositiveBigIntegerField(_("disk quota"), blank=True)
    share = models.FloatField(
        _("share"), default=1, validators=[MinValueValidator(0.001), MaxValueValidator(MAX_SHARE)]
    )
    scripts = models.BooleanField(
        _("may run their own commands"),
        default=False,
        help_text=_("Otherwise they can only use the installed apps. Admins always may."),
    )

    approved = models.BooleanField(
        _("may submit"),
        default=True,
        help_text=_("Otherwise the account is a volunteer's, which can only add hosts."),
    )
    language = models.CharField(_("language"), max_length=20, blank=True)
    time_zone = models.CharField(_("time zone"), max_length=64, blank=True)

    boinc_hash = models.CharField(
        max_length=128, db_default="", default="", editable=False, help_text="Of BOINC's digest."
    )
    boinc_email = models.EmailField(
        db_default="", default="", editable=False, help_text="The address in that digest."
    )

    warned_of = models.DateTimeField(null=True, editable=False, help_text="This end date.")
    deactivated_at = models.DateTimeField(null=True, editable=False, help_text="The last time.")
    winding_up = models.BooleanField(
        default=False, editable=False, help_text="Deactivated, but its fate is not carried out yet."
    )

    class Meta:
        verbose_name = _("submitter")
        verbose_name_plural = _("submitters")

    def save(self, *args: Any, **kwargs: Any) -> None:
        if "password" in (kwargs.get("update_fields") or ()):
            kwargs["update_fields"] = {*kwargs["update_fields"], *_HASHES}
        if not self._state.adding:
            return super().save(*args, **kwargs)
        with transaction.atomic():
            if self.quota_bytes is None:
                self.quota_bytes = SiteSettings.load().default_quota_bytes
            super().save(*args, **kwargs)
            Ledger.objects.create(submitter=self)
        return None

    @property
    def may_submit(self) -> bool:
        return self.approved or self.is_superuser

    @property
    def may_run_scripts(self) -> bool:
        return self.scripts or self.is_superuser

    def set_password(self, raw_password: str | None) -> None:
        super().set_password(raw_password)
        digest = boinc_digest(raw_password, self.email) if raw_password and self.email else ""
        self.set_boinc_digest(digest)

    def set_unusable_password(self) -> None:
        self.set_password(None)

    def check_password(self, raw_password: str) -> bool:
        """The right password also fills in whichever of its two hashes the account lacks."""
        if self.has_usable_password() or not self.boinc_hash:
            is_right = super().check_password(raw_password)
        else:  # It was made from BOINC.
            digest = boinc_digest(raw_password, self.boinc_email)
            is_right = hashers.check_password(digest, self.boinc_hash)
        if is_right:
            self.complete_hashes(raw_password)
        return is_right

    def complete_hashes(self, password: str) -> None:
        """``password`` has been checked. One that was set meanwhile is left alone."""
        checked = Submitter.objects.filter(pk=self.pk, password=self.password)
        if not self.has_usable_password():
            self.set_password(password)
        elif self.email and not self.knows_boinc_digest:
            self.set_boinc_digest(boinc_digest(password, self.email))
        else:
            return
        checked.update(**{name: getattr(self, name) for name in _HASHES})

    @property
    def knows_boinc_digest(self) -> bool:
        """The digest is made from the address too, so it lapses when that changes."""
        return bool(self.boinc_hash) and self.boinc_email.lower() == self.email.lower()

    def set_boinc_digest(self, digest: str) -> None:
        self.boinc_hash = hashers.make_password(digest) if digest else ""
        self.boinc_email = self.email if digest else ""

    def check_boinc_digest(self, digest: str) -> bool:
        return self.knows_boinc_digest and hashers.check_password(digest, self.boinc_hash)

    def get_session_auth_hash(self) -> str:
        """Deactivating changes it, so that no session comes back with a reactivated account."""
        era = str(self.deactivated_at.timestamp()) if self.deactivated_at else ""
        return super().get_session_auth_hash() + era

    def clean(self) -> None:
        super().clean()
        if isinstance(self.share, float) and not math.isfinite(self.share):
            raise ValidationError({"share": _("Enter a number.")})


class Ledger(models.Model):
    """A submitter's running totals, kept apart so that saving an account cannot undo them.

    Its row lock also guards the submitter's input files and uploads.
    """

    submitter = models.OneToOneField(Submitter, models.CASCADE, related_name="ledger")
    stored_bytes = models.PositiveBigIntegerField(default=0)
    reserved_bytes = models.PositiveBigIntegerField(default=0)
    told_percent = models.PositiveSmallIntegerField(default=0)
    clock = models.FloatField(null=True, help_text="Work charged, per unit of share.")
    # Since the regulator last looked.
    fresh_work = models.FloatField(default=0)
    fresh_waste = models.FloatField(default=0)

    def __str__(self) -> str:
        return f"ledger of {self.submitter_id}"

    @property
    def used_bytes(self) -> int:
        return self.stored_bytes + self.reserved_bytes

    @property
    def room_bytes(self) -> int:
        return max(self.submitter.quota_bytes - self.used_bytes, 0)

    @property
    def is_full(self) -> bool:
        return self.stored_bytes >= self.submitter.quota_bytes


class ApiToken(Credential):
    PREFIX = "byt"

    submitter = models.ForeignKey(
        Submitter, models.CASCADE, related_name="tokens", verbose_name=_("submitter")
    )
    name = models.CharField(_("name"), max_length=100)
    last_used_at = models.DateTimeField(_("last used"), null=True, editable=False)

    class Meta:
        verbose_name = _("API token")
        verbose_name_plural = _("API tokens")

    def __str__(self) -> str:
        return self.name


class Notice(models.Model):
    """Something that a submitter is told, as a code with values. The portal words it."""

    class Code(models.TextChoices):
        QUOTA_WARNING = "quota_warning"  # used_bytes, quota_bytes
        QUOTA_FULL = "quota_full"  # used_bytes, quota_bytes
        BATCH_FINISHED = "batch_finished"  # batch, name, succeeded, failed
        BATCH_REJECTED = "batch_rejected"  # batch, name, reason
        BATCH_PAUSED = "batch_paused"  # batch, name, reason
        STEP_STALLED = "step_stalled"  # batch, name, reason
        BATCH_CANCELLED = "batch_cancelled"  # batch, name, reason
        BATCH_SHARED = "batch_shared"  # batch, name, owner, group
        BATCH_EXPIRING = "batch_expiring"  # batch, name, expires_at
        BATCH_EXPIRED = "batch_expired"  # batch, name
        NEW_PACKAGES = "new_packages"  # packages: each with batch, name, number, jobs, size
        QUOTA_REQUESTED = "quota_requested"  # username, wanted_bytes
        QUOTA_GRANTED = "quota_granted"  # quota_bytes
        QUOTA_DECLINED = "quota_declined"  # wanted_bytes
        ACCESS_REQUESTED = "access_requested"  # username
        ACCESS_GRANTED = "access_granted"
        ACCESS_DECLINED = "access_declined"
        ACCOUNT_ENDING = "account_ending"  # ends_at
        HANDED_OVER = "handed_over"  # username

    submitter = models.ForeignKey(Submitter, models.CASCADE, related_name="notices")
    code = models.CharField(max_length=40)
    values = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)
    read = models.BooleanField(default=False)
    mailed = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["id"], condition=models.Q(mailed=False), name="notice_to_mail")
        ]

    def __str__(self) -> str:
        return self.code
