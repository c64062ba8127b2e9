"""What ``demo`` adds to a site: an admin, the example apps and one batch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import transaction
from django.utils.crypto import get_random_string

import batchyard
from portal import examples
from portal.examples import synthetic
from scheduler.apps import installing
from scheduler.apps.models import App
from scheduler.submitters import accounts
from scheduler.submitters.models import ApiToken, Submitter

ADMIN = "admin"
BATCH = "demo-synthetic-dna"
TOKEN = "demo batch"


def admin() -> tuple[Submitter, str | None]:
    """The demo's account, and its password unless someone has chosen another."""
    path = settings.DATA_DIR / "demo-password"
    path.touch(mode=0o600)
    with transaction.atomic():
        if not (user := Submitter.objects.filter(username__iexact=ADMIN).first()):
            path.write_text(get_random_string(20))
            return accounts.create(ADMIN, path.read_text(), admin=True), path.read_text()
    password = path.read_text()
    return user, password if user.check_password(password) else None


def install_apps() -> None:
    for folder in examples.APPS:
        if not App.objects.filter(name=folder.name).exists():
            installing.install(folder)


def run_batch(url: str, user: Submitter, say: Callable[[str], None]) -> None:
    """Submit, wait and fetch through the REST API, as any script would."""
    results = settings.DATA_DIR / "demo-results"
    try:
        with _client(url, user) as client:
            batch = _earlier_batch(client, say) or _new_batch(client, say)
            batch.wait().fetch(results, force=True)
    except batchyard.BatchyardError as error:
        say(f"The example batch did not run: {error}")
        return
    outcome = batch.reason or "{succeeded} of {total} jobs succeeded.".format_map(batch.counts)
    say(f"The example batch is {batch.state}: {outcome}")
    say(f"  Results: {results}\n  Page:    {batch.url}")
    say("Still serving. Ctrl-C stops everything.")


@contextmanager
def _client(url: str, user: Submitter) -> Iterator[batchyard.Client]:
    """A client whose token lasts no longer than it is needed."""
    tokens = ApiToken.objects.filter(submitter=user, name=TOKEN)
    try:
        with batchyard.Client(url, accounts.issue_token(user, TOKEN)) as client:
            yield client
    finally:
        tokens.delete()


def _earlier_batch(client: batchyard.Client, say: Callable[[str], None]) -> batchyard.Batch | None:
    batch = next((batch for batch in client.batches() if batch.name == BATCH), None)
    if batch:
        say(f"Found the example batch of an earlier run, number {batch.id}.")
    return batch


def _new_batch(client: batchyard.Client, say: Callable[[str], None]) -> batchyard.Batch:
    say("Running an example batch: statistics of 600 synthetic DNA sequences…")
    return client.submit(
        app=examples.FASTA_STATS.name,
        name=BATCH,
        files=[{"name": "synthetic.fasta", "content": synthetic.fasta(600)}],
        params={"fasta": "synthetic.fasta", "per_job": 50},
    )
