"""What the run changes inside the server: shorter waits, and perhaps a bug."""

import os
from datetime import timedelta

from django.apps import AppConfig
from django.utils import timezone


def forget_keys():
    """A submission that arrives twice makes two batches."""
    from submit_api import parsing

    parsing.idempotency_key = lambda request: ""


def commit_lazily():
    """PostgreSQL answers before a transaction is in its log."""
    os.environ["PGOPTIONS"] = "-c synchronous_commit=off"


BUGS = {"forget-keys": forget_keys, "commit-lazily": commit_lazily}


class Rigging(AppConfig):
    name = "tests.faults"

    def ready(self):
        from portal.serving import supervisor
        from scheduler.site import background

        background.LEASE = timedelta(seconds=6)
        supervisor.LONGEST_PAUSE_SECONDS = 0
        if bug := os.environ.get("PLANTED_BUG"):
            BUGS[bug]()


def let_an_hour_pass():
    """Remove what killed requests have left, as the sweeps would by then."""
    from scheduler.batches import deleting
    from scheduler.files import uploads
    from scheduler.site import sweeps

    later = timezone.now() + timedelta(hours=1)
    uploads.remove_abandoned(later)
    for batch in sweeps.unfinished(later)["purge"]:
        deleting.purge(batch)
