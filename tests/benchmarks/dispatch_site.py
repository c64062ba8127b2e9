"""Fills a site for the dispatch benchmark: python -m tests.benchmarks.dispatch_site BATCHES ROWS.

Twenty submitters share the batches, of 5,000 jobs each. ROWS of the jobs get their rows at once,
for which the batches are made ten times as large. Otherwise dispatch makes every row itself.
"""

import sys

import django

django.setup()

from django.db import transaction  # noqa: E402

from scheduler.batches import jobs, lifecycle, submitting  # noqa: E402
from scheduler.files.intake import Intake  # noqa: E402
from scheduler.models import Submitter  # noqa: E402

SUBMITTERS, JOBS = 20, 5000


def add_batch(submitter, rows):
    keys = {"command": ["fit", "{index}"], "outputs": ["fit.json"], "runtime": "1s"}
    with Intake(submitter) as intake:
        batch = submitting.submit(intake, keys | {"array": f"1-{10 * JOBS if rows else JOBS}"})
    with lifecycle.changing(batch):
        while batch.cursor < min(rows, batch.total):
            jobs.add_window(batch)


@transaction.atomic
def fill(batches, rows):
    people = [Submitter.objects.create(username=f"s{n}", scripts=True) for n in range(SUBMITTERS)]
    for number in range(batches):
        add_batch(people[number % SUBMITTERS], rows / batches)


if __name__ == "__main__":
    fill(*map(int, sys.argv[1:]))
