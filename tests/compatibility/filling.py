"""Run as a script, it gives an empty site one of everything, and writes known.json beside it."""

import hashlib
import json
import tempfile
from datetime import timedelta
from pathlib import Path

import django

django.setup()

from django.apps import apps  # noqa: E402
from django.conf import settings  # noqa: E402
from django.contrib.auth.models import Group, Permission  # noqa: E402
from django.core.management import call_command  # noqa: E402
from django.test import Client  # noqa: E402
from django.utils import timezone  # noqa: E402

from batchyard.wire import Outcome  # noqa: E402
from portal.celery import app as celery  # noqa: E402
from scheduler import models  # noqa: E402
from scheduler.batches import control, deleting  # noqa: E402
from scheduler.files import uploads  # noqa: E402
from scheduler.hosts import enrolling  # noqa: E402
from scheduler.packages import daily  # noqa: E402
from scheduler.regulation import passes  # noqa: E402
from scheduler.submitters import accounts  # noqa: E402
from tests import factories  # noqa: E402
from tests.dispatch.checkpointing import save  # noqa: E402
from tests.environments import steps as environments  # noqa: E402
from tests.pipelines import rigs  # noqa: E402
from tests.relays import peers  # noqa: E402
from tests.rounds import timed  # noqa: E402

BIG = (b"big enough for a file of its own; " * 30 + b"\n") * 17
APP = """
    name = "merge"
    command = ["python3", "-c", "open('out.txt', 'w').write('{word}')"]
    files = ["data"]
    outputs = ["out.txt"]
    [params.word]
    type = "text"
    default = "Größe"
"""
HOOKS = """
    def prepare_outputs(package):
        package.results[0].rename("out.txt", "first.txt")
        package.add_file("copy.txt", package.results[0].files["out.txt"])
"""
FLEETING = {"CacheEntry", "Lease", "Node", "Receipt", "Stretch", "Transfer", "UploadPiece"}


def fill_engine():
    """Returns the secrets."""
    admin = factories.make_submitter("admin", admin=True)
    submitter = factories.make_submitter("submitter")
    group = Group.objects.create(name="genomics")
    group.user_set.add(submitter)
    group.permissions.add(Permission.objects.get(codename="view_host"))
    models.GroupShare.objects.create(group=group, share=2)
    host = factories.FakeHost()
    with tempfile.TemporaryDirectory() as folder:
        factories.make_app(Path(folder), APP, hooks=HOOKS, data=BIG.decode())
    _batches(submitter, host)
    uploads.create(submitter, 1234, name="half.dat")
    uploads.append(uploads.create(submitter, 5, name="whole.dat"), 0, 5, [b"whole"])
    return {
        "password": factories.PASSWORD,
        "token": accounts.issue_token(submitter, "laptop"),
        "enrolment_token": enrolling.issue_token("home", admin),
        "host_credential": host.credential,
    }


def _batches(submitter, host):
    def batch(name, **keys):
        made = factories.make_batch(submitter, name=name, **keys)
        factories.settle(made)
        return made

    def result(assignment):
        if assignment.job == "bad":
            return {"exit_code": 1, "stderr": b"ValueError: no root\n"}
        return {"outputs": {"out.txt": BIG}, "stdout": b"\x00\xff\n"}

    batch("merged", app="merge", array="1-2")
    table = ("runs.csv", "name,zeta,alpha\ngood,007,0.10\nbad,é,2\n".encode())
    files = [("big.dat", BIG), ("run 1.dat", b"small")]
    fits = batch("fits", command=["echo", "{alpha}"], table=table, files=files, outputs=["out.txt"])
    host.run_all(result)
    environments.add_to(fits)
    peers.add_to(fits, [host.row])
    batch("next", gather="last")
    batch("each", **{"from": models.Batch.objects.get(name="merged").pk})
    host.run_all()
    timed.steadily(timed.backdate(batch("in-rounds", open=True, rounds=5), 30), host, 2)
    batch("held", memory="1GB", resumable="state", require="host.cpus > 1")
    [work] = host.take()
    save(host, work, state=BIG)
    host.finish(work, outcome=Outcome.OVER_MEMORY, exit_code=None)
    models.Cohort.objects.create(batch_id=work.batch, kind="align", cpus=4)
    models.Pace.objects.create(batch_id=work.batch, host=host.row, per_item=0.5)
    ends = {"sender": host.row, "receiver": host.row}
    models.Bandwidth.objects.create(**ends, rate=1.25e7, asked_at=timezone.now())
    _pipeline(submitter, host)
    control.cancel(batch("abandoned", array="1-3"), actor=submitter)
    control.pause(batch("paused", array="1-1000000"), actor=submitter)
    batch("under-way", array="1-4")
    host.finish(host.take(2)[0])
    deleting.delete(batch("deleted"))
    factories.settle()
    daily.run(timezone.now())
    for seconds in (0, 10):
        passes.run(timezone.now() + timedelta(seconds=seconds))


def _pipeline(submitter, host):
    """Paused, so that no host takes a stage."""
    batch = rigs.make_pipeline(submitter, keys={"name": "streaming"}, work={"work": "5ms"})
    control.pause(batch, actor=submitter)
    batch.pipeline.stations.update(host=host.row, stored_marks=[{"items": 7, "crc": 9}])


def fill_portal():
    from allauth.mfa.totp.internal.auth import TOTP

    from portal.translating import sources
    from portal.translating.models import Edit, Language
    from scheduler.admission import approval, invitations
    from scheduler.allowances import requests
    from scheduler.batches import sharing
    from scheduler.broadcasts import sending
    from scheduler.webhooks import endpoints
    from tests.datasets.making import make_dataset

    admin, submitter = models.Submitter.objects.order_by("pk")
    group, attempt = Group.objects.get(), models.Attempt.objects.get(state="running")
    TOTP.activate(admin, "A" * 32)
    volunteer = factories.make_submitter("volunteer")
    volunteer.approved = False
    volunteer.save()
    approval.ask(volunteer, "For a thesis.")
    requests.ask(submitter, 5 * 10**10, "For a thesis.")
    expiry = timezone.now() + timedelta(days=7)
    invitations.issue(invitations.Terms(group=group.name), expiry, actor=admin)
    sharing.share(attempt.job.batch, group, full=False, actor=submitter)
    make_dataset(submitter)
    whole = {"name": "whole.dat", "sha256": hashlib.sha256(b"whole").hexdigest()}
    sending.start(submitter, whole | {"pool": "home"}, timezone.now())
    control.cancel(factories.make_batch(submitter, datasets="db"), actor=submitter)
    models.GroupQuota.objects.create(group=group, quota_bytes=10**9)
    models.Article.objects.create(title="Ten new hosts", title_de="Zehn neue Rechner")
    models.SiteSettings.objects.update(webhook_hosts="127.0.0.1")
    webhook = endpoints.add(submitter, "http://127.0.0.1:9/")
    models.Delivery.objects.create(webhook=webhook, event="test", body="{}", state="succeeded")
    models.SiteSettings.objects.update(webhook_hosts="")  # So that a test of it calls nobody.
    models.Attempt.objects.filter(pk=attempt.pk).update(has_live_log=True)
    attempt.live_pieces.create(kind="stdout", start=0, end=3, data=b"1%\n")
    dutch = {"code": "nl", "name": "Nederlands", "plural_forms": settings.PLURAL_FORMS["de"]}
    digest = next(key for key, message in sources.messages().items() if message.text == "Sign in")
    language = Language.objects.create(**dutch)
    Edit.objects.create(language=language, digest=digest, text="Sign in", forms=["Aanmelden"])


def fill_boinc():
    """Returns the secrets, which are sealed under the site's secret key."""
    from scheduler.boinc import custody
    from scheduler.remote import keys as submit_keys
    from scheduler.remote import leases
    from scheduler.volunteers import keys as account_keys

    submitter = models.Submitter.objects.get(username="submitter")
    account_keys.obtain(models.Submitter.objects.get(username="volunteer"))
    custody.sign(custody.export())
    leases.create(submitter, "merge", "awaiting", None)
    leases.retire(leases.create(submitter, "merge", "retired", None))
    app = models.App.objects.get(name="merge")
    models.TrackRecord.objects.create(host=models.Host.objects.get(), app=app, confirmed=3)
    return {"secret_key": settings.SECRET_KEY, "submit_key": submit_keys.reveal(submitter)}


def finish(secrets):
    running = models.Attempt.objects.get(state="running")  # Last, or the regulator would undo it.
    straggler = {"batch": running.job.batch, "newest_attempt": running.pk}
    models.CopyRequest.objects.get_or_create(job=running.job, defaults=straggler)
    ours = [m for m in apps.get_models() if m._meta.app_label in ("scheduler", "portal")]
    rows = {m._meta.db_table: m._base_manager.count() for m in ours if m.__name__ not in FLEETING}
    assert all(rows.values()), f"Add a row to: {[table for table in rows if not rows[table]]}"
    call_command("verify", "--read-files")
    client = Client(headers={"Authorization": f"Bearer {secrets['token']}"})
    packages = models.Package.objects.values_list("batch", "number")
    addresses = [f"/api/v1/batches/{batch}/packages/{number}.zip" for batch, number in packages]
    downloads = {a: hashlib.sha256(client.get(a).getvalue()).hexdigest() for a in addresses}
    known = secrets | {"rows": rows, "downloads": downloads}
    (settings.DATA_DIR / "known.json").write_text(json.dumps(known, indent=1) + "\n")


def start():
    celery.conf.update(CELERY_TASK_ALWAYS_EAGER=True, CELERY_TASK_EAGER_PROPAGATES=True)
    call_command("migrate", verbosity=0)


if __name__ == "__main__":
    start()
    secrets = fill_engine()
    fill_portal()
    finish(secrets | fill_boinc())
