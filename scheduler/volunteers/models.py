from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from scheduler.hosts.models import EnrolmentToken
from scheduler.submitters.models import Submitter

CPU_LIMITS = ("cores_percent", "time_percent", "while_in_use")
PERCENT = [MinValueValidator(1), MaxValueValidator(100)]


class Volunteer(models.Model):
    """An account as it lends computers. A submitter's can too."""

    account = models.OneToOneField(
        Submitter, models.CASCADE, primary_key=True, related_name="volunteer"
    )
    key = models.OneToOneField(EnrolmentToken, models.SET_NULL, null=True, related_name="+")
    sealed_key = models.TextField(blank=True, help_text="Its secret, which every lookup returns.")
    preferences = models.JSONField(default=dict, help_text="Those that their hosts start with.")

    cores_percent = models.PositiveSmallIntegerField(
        _("share of the cores, in percent"), default=100, validators=PERCENT
    )
    time_percent = models.PositiveSmallIntegerField(
        _("share of the time, in percent"), default=100, validators=PERCENT
    )
    while_in_use = models.BooleanField(_("compute while the computer is in use"), default=True)
    limits_time = models.PositiveBigIntegerField(
        default=0, help_text="When they last set those three, in Unix seconds. 0 is never."
    )

    def __str__(self) -> str:
        return f"volunteer {self.account_id}"

    @classmethod
    def of(cls, account: Submitter) -> "Volunteer":
        """Unsaved, if the account has asked for nothing yet."""
        return cls.objects.filter(account=account).first() or cls(account=account)

    @classmethod
    def locked(cls, account: Submitter) -> "Volunteer":
        return cls.objects.select_for_update().get_or_create(account=account)[0]
