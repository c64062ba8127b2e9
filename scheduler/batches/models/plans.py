from functools import cached_property

import msgspec
from django.db import models

from scheduler.batches.models.batches import Batch
from scheduler.batches.recipes import Recipe
from scheduler.files.models import InputFile


class Plan(models.Model):
    """A batch's recipe, which can be large, kept out of the row that dispatch rewrites."""

    batch = models.OneToOneField(Batch, models.CASCADE, primary_key=True, related_name="plan")
    stored_recipe = models.JSONField()

    def __str__(self) -> str:
        return f"plan of {self.batch_id}"

    @cached_property
    def recipe(self) -> Recipe:
        return msgspec.convert(self.stored_recipe, Recipe)


class RecipePage(models.Model):
    """`recipes.PAGE` listed jobs, so that any one can be read without reading all."""

    batch = models.ForeignKey(Batch, models.CASCADE, db_index=False, related_name="pages")
    number = models.PositiveIntegerField()
    entries = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["batch", "number"], name="page_numbered")]

    def __str__(self) -> str:
        return f"page {self.number} of {self.batch_id}"


class BatchFile(models.Model):
    """A batch's hold on an input file."""

    batch = models.ForeignKey(Batch, models.DO_NOTHING, db_index=False, related_name="holds")
    file = models.ForeignKey(InputFile, models.DO_NOTHING, related_name="holds")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["batch", "file"], name="file_held_once")]

    def __str__(self) -> str:
        return f"{self.batch_id} holds {self.file_id}"
