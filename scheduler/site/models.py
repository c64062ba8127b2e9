from datetime import datetime

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from scheduler.database.stored import Stored
from scheduler.policy.rules import Rules


class SiteSettings(models.Model):
    """The one row of settings that admins change while the site runs."""

    default_quota_bytes = models.PositiveBigIntegerField(
        _("quota of a new account"), default=10_000_000_000
    )
    default_share = models.FloatField(
        _("share of a new account"),
        default=1,
        validators=[MinValueValidator(0.001), MaxValueValidator(1_000_000)],
    )
    max_output_bytes = models.PositiveBigIntegerField(
        _("output of one job"),
        default=5_000_000_000,
        help_text=_("A job whose outputs are larger fails."),
    )
    max_log_bytes = models.PositiveBigIntegerField(
        _("each log of one job"),
        default=128_000_000,
        validators=[MinValueValidator(1000)],
        help_text=_("Of a longer log, the end is kept."),
    )
    package_hour = models.PositiveSmallIntegerField(
        _("hour of the daily packaging"),
        default=6,
        validators=[MaxValueValidator(23)],
        help_text=_("From 0 to 23, in the site's time zone."),
    )
    retention_days = models.PositiveSmallIntegerField(
        _("days to keep a finished batch"),
        null=True,
        blank=True,
        validators=[MinValueValidator(1)],
        help_text=_("Leave empty to keep batches until their submitters delete them."),
    )
    open_signup = models.BooleanField(
        _("anyone may sign up"),
        default=True,
        db_default=False,  # A site that had no sign-up does not open it by upgrading.
        help_text=_("As a volunteer. Otherwise a new account needs an invitation."),
    )
    open_to_volunteers = models.BooleanField(
        _("open to BOINC volunteers"),
        default=False,
        db_default=False,
        help_text=_("The home page invites them, and anyone may sign up, here or from BOINC."),
    )
    webhook_hosts = models.TextField(
        _("hosts that webhooks may call"),
        blank=True,
        help_text=_(
            "One name on each line. A name that starts with a dot covers its subdomains. "
            "With none, webhooks are off."
        ),
    )
    changed_rules = models.JSONField(
        default=dict, editable=False, help_text="The policy's settings that are not the default."
    )
    rules = Stored(Rules, "changed_rules")

    class Meta:
        verbose_name = verbose_name_plural = _("site settings")

    def __str__(self) -> str:
        return str(_("Site settings"))

    @classmethod
    def load(cls) -> "SiteSettings":
        return cls.objects.get_or_create(pk=1)[0]

    @property
    def takes_signups(self) -> bool:
        return self.open_signup or self.open_to_volunteers


class ArticleQuerySet(models.QuerySet["Article"]):
    def published(self, now: datetime) -> "ArticleQuerySet":
        return self.filter(published_at__lte=now).order_by("-published_at")


class Article(models.Model):
    """A piece of news for the home page and the dashboard."""

    title = models.CharField(_("title"), max_length=200)
    text = models.TextField(_("text"), blank=True)
    published_at = models.DateTimeField(_("published"), default=timezone.now, db_index=True)
    public = models.BooleanField(_("visitors see it too"), default=True)

    # modeltranslation swaps in a subclass, which the type checker cannot follow.
    objects = ArticleQuerySet.as_manager()  # type: ignore[django-manager-missing]

    class Meta:
        verbose_name = _("news item")
        verbose_name_plural = _("news")

    def __str__(self) -> str:
        return self.title


class Milestone(models.Model):
    """When a piece of periodic work last happened."""

    name = models.CharField(primary_key=True, max_length=40)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name

    @classmethod
    def last(cls, name: str) -> datetime | None:
        return cls.objects.filter(name=name).values_list("at", flat=True).first()

    @classmethod
    def mark(cls, name: str, at: datetime) -> None:
        cls.objects.update_or_create(name=name, defaults={"at": at})


class Lease(models.Model):
    """A task that is queued (no holder yet) or running. It lapses if its worker dies."""

    key = models.CharField(primary_key=True, max_length=100)
    holder = models.CharField(max_length=32, blank=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.key
