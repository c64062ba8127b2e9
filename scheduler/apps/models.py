from functools import cached_property

import msgspec
from django.contrib.auth.models import Group
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from scheduler.apps import columns
from scheduler.apps.columns import Texts
from scheduler.apps.definition import Definition
from scheduler.apps.params import Param
from scheduler.files.models import Content
from scheduler.submitters.models import Submitter

SCRIPT = "script"
"""The built-in app, which runs the submitter's own command."""


class AppQuerySet(models.QuerySet["App"]):
    def open_to(self, user: Submitter) -> "AppQuerySet":
        apps = self.filter(enabled=True).select_related("current").order_by("name")
        if user.is_superuser:
            return apps
        apps = apps.filter(models.Q(groups=None) | models.Q(groups__user=user)).distinct()
        return apps if user.may_run_scripts else apps.exclude(name=SCRIPT)


class App(models.Model):  # type: ignore[django-manager-missing]
    name = models.SlugField(_("name"), max_length=60, unique=True)
    title = models.CharField(_("title"), max_length=200)
    description = models.TextField(_("description"), blank=True)
    enabled = models.BooleanField(_("takes new batches"), default=True)
    groups = models.ManyToManyField(
        Group,
        blank=True,
        verbose_name=_("limited to groups"),
        help_text=_("With no group chosen, every submitter may use the app."),
    )
    current = models.ForeignKey(
        "AppVersion", models.PROTECT, null=True, related_name="+", verbose_name=_("version")
    )

    # modeltranslation swaps in a subclass, which the type checker cannot follow.
    objects = AppQuerySet.as_manager()  # type: ignore[django-manager-missing]

    class Meta:
        verbose_name = _("app")
        verbose_name_plural = _("apps")

    def __str__(self) -> str:
        return self.name

    @property
    def is_script(self) -> bool:
        return self.name == SCRIPT

    @property
    def version(self) -> "AppVersion":
        """The version that new batches get. It is set in the transaction that makes the app."""
        assert self.current is not None
        return self.current

    @cached_property
    def params(self) -> list[Param]:
        """The current version's parameters, worded as the admins have left them."""
        labels = {(label.param, label.choice): label for label in self.labels.all()}

        def texts(field: str, shipped: Texts, param: Param, choice: str = "") -> Texts:
            label = labels.get((param.name, choice))
            return shipped | (columns.read(label, field) if label else {})

        return [
            msgspec.structs.replace(
                param,
                labels=texts("text", param.labels, param),
                helps=texts("help", param.helps, param),
                choice_labels={
                    choice: texts("text", param.choice_labels.get(choice, {}), param, choice)
                    for choice in param.choices
                },
            )
            for param in self.version.definition.params
        ]


class Label(models.Model):  # type: ignore[django-manager-missing]
    """The words for a parameter, or for one of its choices. They outlive the app's versions."""

    app = models.ForeignKey(App, models.CASCADE, related_name="labels")
    param = models.CharField(_("parameter"), max_length=200)
    choice = models.TextField(blank=True)
    text = models.CharField(_("label"), max_length=1000, blank=True)
    help = models.CharField(_("help"), max_length=1000, blank=True)

    class Meta:
        ordering = ["pk"]
        verbose_name = _("label")
        verbose_name_plural = _("labels")

    def __str__(self) -> str:
        return f"{self.param} = {self.choice}" if self.choice else self.param


class AppVersion(models.Model):
    """An app as it was installed. It never changes, so a batch keeps what it started with."""

    app = models.ForeignKey(App, models.PROTECT, related_name="versions")
    number = models.PositiveIntegerField()
    digest = models.CharField(max_length=64)
    stored_definition = models.JSONField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["app", "number"], name="version_numbered")]

    def __str__(self) -> str:
        return str(self.number)

    @cached_property
    def definition(self) -> Definition:
        return msgspec.convert(self.stored_definition, Definition)


class AppFile(Content):
    """A file of the app's folder, for its jobs or for its hooks."""

    version = models.ForeignKey(AppVersion, models.CASCADE, related_name="files")
    name = models.CharField(max_length=1000)
    executable = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.name
