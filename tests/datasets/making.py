"""Datasets, made through the actions that the product uses."""

import hashlib

from scheduler.datasets import adding
from scheduler.datasets.models import Dataset
from scheduler.files.intake import Intake
from tests.factories import sent


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def make_dataset(owner, name="db", files=None, **keys):
    """``files`` are bytes by name."""
    keys |= {"name": name, "files": list((files or {"reads.fa": b">a\nACGT\n"}).items())}
    with Intake(owner) as intake:
        added = adding.add_whole(intake, sent(intake, keys))
    return Dataset.objects.with_versions().get(pk=added.dataset.pk)


def begin_version(owner, name="db", content=b"still to come"):
    """Leave a version that waits for one file."""
    file = {"name": "next.fa", "sha256": sha256(content), "size": len(content)}
    with Intake(owner) as intake:
        return adding.add(intake, {"name": name, "files": [file]}).dataset
