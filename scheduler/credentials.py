"""Secrets that are shown once and stored only as hashes."""

import hashlib
import secrets
from typing import Any, ClassVar, Self

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _


def digest_of(secret: str) -> str:
    # A secret has 256 random bits, so a fast hash is as good as a slow one.
    return hashlib.sha256(secret.encode()).hexdigest()


class Credential(models.Model):
    PREFIX: ClassVar[str]

    digest = models.CharField(max_length=64, unique=True, editable=False)
    hint = models.CharField(_("starts with"), max_length=12, editable=False)
    created_at = models.DateTimeField(_("created"), default=timezone.now, editable=False)
    revoked_at = models.DateTimeField(_("revoked"), null=True, editable=False)

    class Meta:
        abstract = True

    @classmethod
    def issue(cls, **fields: Any) -> tuple[Self, str]:
        """Create one, and return it with its secret."""
        secret = f"{cls.PREFIX}_{secrets.token_hex(32)}"
        row = cls._default_manager.create(digest=digest_of(secret), hint=secret[:10], **fields)
        return row, secret

    @classmethod
    def matching(cls, secret: str) -> models.QuerySet[Self]:
        return cls._default_manager.filter(digest=digest_of(secret), revoked_at=None)

    def revoke(self) -> None:
        self.revoked_at = self.revoked_at or timezone.now()
        self.save(update_fields=["revoked_at"])
