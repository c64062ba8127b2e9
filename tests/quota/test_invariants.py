"""The checker ends every other test, so each of its rules is shown to catch a planted fault."""

from pathlib import Path

import pytest
from django.core.files.storage import default_storage
from django.db.models import F

from scheduler.batches.models import Batch, BatchFile, Job
from scheduler.dispatch.models import Attempt, CheckpointFile, LivePiece, Output
from scheduler.files.models import InputFile, Upload, storage_name
from scheduler.files.staging import Checksums
from scheduler.packages import building
from scheduler.packages.models import Package
from scheduler.site import invariants
from scheduler.submitters.models import Ledger
from tests.api.calls import BIG, begin_upload, noise, sha256
from tests.factories import make_batch, make_submitter

pytestmark = pytest.mark.breaks_invariants
DATA = noise(BIG, "invariants")
FILE = Path(default_storage.path(storage_name(sha256(DATA))))


def more(model, field):
    return lambda: model.objects.update(**{field: F(field) + 1})


def job(name, /, **changes):
    return lambda: Job.objects.filter(name=name).update(**changes)


def attempt(name, **changes):
    return lambda: Attempt.objects.filter(job__name=name).update(**changes)


def checked(fault):
    return lambda: (Batch.objects.update(checked=True), fault())


def live_piece():
    LivePiece.objects.create(attempt=Attempt.objects.get(job__name="1"), start=0, end=0)


def sent_ahead():
    sender = Attempt.objects.get(job__name="1")
    CheckpointFile.objects.create(job=sender.job, sender=sender, **Checksums([b""]).fields())


FAULTS = {
    "number of job rows": lambda: Job.objects.filter(name="4").delete(),
    "number of running jobs": more(Batch, "running"),
    "number of waiting jobs": job("4", state="held"),
    "number of unprepared jobs": job("4", needs_hook=True),
    "The total": more(Batch, "total"),
    "Having ended": lambda: Batch.objects.update(state="finished"),
    "have no live attempt": attempt("3", state="lost"),
    "do not run have a live attempt": attempt("1", state="running"),
    "number of accepted results": job("1", accepted=None),
    "unsuccessful jobs have a result": job("1", state="failed"),
    "number of ended jobs": job("2", sequence=1),
    "did not fail have a cause": job("4", cause="exit"),
    "held jobs have no cause": job("4", state="held"),
    "live log were left behind": live_piece,
    "have no verdict": checked(attempt("1", state="unchecked")),
    "agreed with no accepted one": checked(attempt("3", state="agreed")),
    "outputs were left behind": checked(attempt("1", state="invalid")),
    "checkpoint files were left behind": sent_ahead,
    "ended jobs have a checkpoint": job("1", stored_checkpoint={}),
    "outputs' size": more(Batch, "output_bytes"),
    "logs' size": more(Batch, "log_bytes"),
    "packages' size": more(Batch, "package_bytes"),
    "jobs in package 1": more(Package, "jobs"),
    "overlaps": lambda: Package.objects.filter(number=1).update(through=2),
    "packaged results": lambda: Package.objects.filter(number=1).delete(),
    "size of package 1": more(Package, "size"),
    "bytes stored": more(Ledger, "stored_bytes"),
    "bytes reserved": more(Upload, "reserved_bytes"),
    "sum of the usage rows": more(Ledger, "reserved_bytes"),
    "have no holder": lambda: BatchFile.objects.all().delete(),
    "others' files": lambda: InputFile.objects.update(submitter=make_submitter("other")),
    "missing from storage": FILE.unlink,
    "wrong size": lambda: FILE.write_bytes(b"short"),
    f"({sha256(DATA)}) does not match": lambda: FILE.write_bytes(bytes(BIG)),
    f"({sha256(b'out')}) does not match": lambda: Output.objects.update(data=b"bad"),
}


@pytest.fixture
def busy_site(api, submitter, host):
    """Two packaged results, a running job, a waiting one, and an unfinished upload."""
    make_batch(submitter, array="1-4", files=[("a", DATA)], outputs=["o"])
    for assignment in host.take(3)[:2]:
        host.finish(assignment, {"o": b"out"}, stdout=b"log")
        building.build(Batch.objects.get())
    begin_upload(api, 10)
    yield
    FILE.unlink(missing_ok=True)


def test_a_sound_site_passes(busy_site):
    assert invariants.violations(read_files=True) == []


@pytest.mark.parametrize("words", FAULTS)
def test_a_planted_fault_is_caught(busy_site, words):
    FAULTS[words]()

    assert words in "\n".join(invariants.violations(read_files=True))
