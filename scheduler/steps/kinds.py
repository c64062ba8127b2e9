from django.db import models
from django.utils.translation import gettext_lazy as _


class StepKind(models.TextChoices):
    """How a batch follows an earlier one. Each value is a key of a submission."""

    # Translators: A number follows each of these, as in “After batch #12”.
    AFTER = "after", _("After batch")
    FROM = "from", _("For each job of batch")
    GATHER = "gather", _("One job for all of batch")


TAKING = (StepKind.FROM.value, StepKind.GATHER.value)
"""The kinds whose jobs are made from the earlier batch's results."""
