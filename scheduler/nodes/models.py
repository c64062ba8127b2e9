from django.db import models


class Node(models.Model):
    """A running ``serve``."""

    name = models.TextField(primary_key=True)
    traits = models.JSONField(help_text="What it must have in common with the others.")
    heard_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name
