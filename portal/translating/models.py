import uuid

from django.db import models
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _


class Language(models.Model):
    """A language that was added here, or a shipped one that has been edited."""

    code = models.CharField(max_length=20, unique=True)
    name = models.CharField(_("name"), max_length=100)
    right_to_left = models.BooleanField(default=False)
    plural_forms = models.CharField(max_length=1000, help_text="As in a .po file's header.")
    revision = models.UUIDField(default=uuid.uuid4, help_text="New with each change to its edits.")

    class Meta:
        verbose_name = _("language")
        verbose_name_plural = _("languages")
        default_permissions = ()
        permissions = [("translate", "Can edit translations")]

    def __str__(self) -> str:
        return self.name


class Edit(models.Model):
    """A translation made on this site, which takes the place of the shipped one."""

    language = models.ForeignKey(Language, models.CASCADE, related_name="edits")
    digest = models.CharField(max_length=16)
    context = models.TextField(blank=True)
    text = models.TextField()
    plural = models.TextField(blank=True)
    forms = models.JSONField(_("translation"))

    class Meta:
        verbose_name = _("translation")
        verbose_name_plural = _("translations")
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["language", "digest"], name="edited_once")]

    def __str__(self) -> str:
        source, words = (Truncator(text).chars(80) for text in (self.text, self.forms[0]))
        return f"{self.language.code}: {source} → {words}"
