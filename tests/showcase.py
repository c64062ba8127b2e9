"""A small site with something of everything, and the people who between them see every page."""

from datetime import timedelta
from types import SimpleNamespace

from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP, generate_totp_secret
from django.contrib.auth.models import Group
from django.test import Client
from django.utils import timezone

from batchyard.wire import Outcome
from portal import examples
from portal.translating import sources
from scheduler.admission import approval, invitations
from scheduler.allowances import requests
from scheduler.apps import installing
from scheduler.batches import control, sharing
from scheduler.files import uploads
from scheduler.files.intake import Intake
from scheduler.hosts import enrolling, standing
from scheduler.models import Article, Bandwidth, Host, SiteSettings, Submitter
from scheduler.regulation import passes
from scheduler.rounds import adding
from scheduler.submitters import accounts
from scheduler.volunteers import keys
from scheduler.webhooks import endpoints
from tests.datasets.making import begin_version, make_dataset
from tests.environments import steps as environments
from tests.factories import PASSWORD, FakeHost, make_batch, make_submitter, settle
from tests.pipelines import flowing
from tests.relays import peers
from tests.rounds import timed

TYPED = [
    *("submitter", "teammate", "volunteer", "admin", "genomics", "laptop", "lab-1", "lab-2"),
    *("lab-3", "growth-fits", "alignments", "first-try", "doomed", "too-wide", "abandoned"),
    *("variants", "plots", "report", "tidy-up"),
    *("gas-plan", "prime-count", "state.json", "requirements.txt", "numpy"),
    *("hungry", "outbreaks", "alpha", "fit.py", "fit.txt", "reads.fa", "half.dat", "index"),
    *("x86_64-pc-linux-gnu", "sir-epidemic", "fasta-stats", "script", "hooks.example.org"),
    *("Ten new hosts", "They joined today.", "For a thesis.", "No such file"),
    *("genomics/genomes", "genomes"),
    *("motion", "camera-pc", "stage", *flowing.STAGES),
]
"""What people typed, and is shown as it is in every language."""

BEHIND_FORMS = ["/account/confirm/", "/account/providers/", "/logout/"]
WAYS_BACK_IN = [
    *("/login/inactive/", "/login/cancelled/", "/password/reset/", "/password/reset/sent/"),
    *("/password/reset/done/", "/password/reset/1-spent/", "/join/spent/"),
]


def build():
    """Returns the addresses at which each account, and a visitor (None), starts reading."""
    people = SimpleNamespace(
        **{name: make_submitter(name) for name in ("submitter", "teammate", "volunteer")},
        admin=make_submitter("admin", admin=True),
    )
    Submitter.objects.filter(username="volunteer").update(approved=False)
    people.volunteer.refresh_from_db()
    group = Group.objects.create(name="genomics")
    group.user_set.add(people.submitter, people.teammate)
    for folder in examples.APPS:
        installing.install(folder)
    for reads in (b"ACGT", b"ACGTT"):
        make_dataset(people.submitter, "genomes", {"reads.fa": reads}, group=group.name)
    begin_version(people.submitter, "genomes")
    # With a second host online, a job that failed would wait for that one, and not end.
    batches = _batches(people.submitter)
    secret = _odds_and_ends(people, group)
    peers.add_to(batches[0], list(Host.objects.order_by("pk")))
    _gauges()
    batches.append(flowing.Flowing(people.submitter).measure().save().batch)
    sharing.share(batches[0], group, full=False, actor=people.submitter)
    Host.objects.update(last_seen=timezone.now() + timedelta(hours=1))
    settle()
    passes.run(timezone.now())
    pages = [batch.get_absolute_url() for batch in batches]
    jobs = [f"{pages[0]}jobs/{index}/" for index in (0, 3, 41, 59)]
    return {
        None: ["/", *WAYS_BACK_IN, f"/join/{secret}/"],
        people.submitter: ["/", "/volunteer/", *pages, *jobs, "/batches/999/", *BEHIND_FORMS],
        people.teammate: [
            "/batches/?shared",
            pages[0],
            "/account/two-factor/",
            "/account/two-factor/confirm/",
        ],
        people.volunteer: ["/", "/volunteer/", "/batches/new/", "/account/access/"],
        people.admin: [
            f"/translations/de/strings/{next(iter(sources.messages()))}/",
            "/admin/",
            "/hosts/",
            "/translations/",
        ],
    }


def client_of(account, **options):
    """Signed in a moment ago, so that no page asks for the password again."""
    client = Client(**options)
    if account:
        client.force_login(account)
        client.post("/account/confirm/", {"password": PASSWORD})
    return client


def _odds_and_ends(people, group):
    """Returns an invitation's secret."""
    Article.objects.create(title="Ten new hosts", text="They joined today.")
    TOTP.activate(people.teammate, generate_totp_secret())
    RecoveryCodes.activate(people.teammate)
    SiteSettings.load()
    SiteSettings.objects.update(webhook_hosts="hooks.example.org", retention_days=30)
    SiteSettings.objects.update(open_to_volunteers=True)
    keys.obtain(people.submitter)
    endpoints.add(people.submitter, "https://hooks.example.org/batchyard")
    accounts.issue_token(people.submitter, "laptop")
    enrolling.issue_token("foreign", people.submitter)
    uploads.create(people.submitter, 1234, name="half.dat")
    requests.ask(people.submitter, 5 * 10**10, "For a thesis.")
    approval.ask(people.volunteer, "For a thesis.")
    Host.objects.filter(pk=FakeHost("lab-2").row.pk).update(owner=people.submitter)
    standing.drain(Host.objects.filter(pk=FakeHost("lab-3").row.pk), actor=people.admin)
    expiry = timezone.now() + timedelta(days=7)
    return invitations.issue(invitations.Terms(group=group.name), expiry, actor=people.admin)[1]


def _gauges():
    one, other = Host.objects.order_by("pk")[:2]
    Host.objects.filter(pk=one.pk).update(free_cores=6.5, cpu_percent=50)
    times = dict.fromkeys(["asked_at", "measured_at"], timezone.now())
    for sender, receiver, rate in ((one, other, 1.18e8), (other, one, 0)):
        Bandwidth.objects.create(sender=sender, receiver=receiver, rate=rate, **times)


def _result(assignment):
    """Every fourth job fails, for one of two causes."""
    number = int(assignment.job.partition("-")[0])
    if number % 4:
        outputs = {"fit.txt": b"0.93\n"}
        return {"outputs": outputs, "stdout": b"Fitted.\n", "elapsed_seconds": number % 7 + 1}
    error = b"MemoryError" if number % 8 else b"ValueError: no root in row %d" % number
    return {"exit_code": 1, "stderr": error}


def _steps(owner, failed, host):
    """A chain that cannot go on."""
    plots = make_batch(owner, name="plots", **{"from": failed.pk})
    settle()
    host.run_all()
    report = make_batch(owner, name="report", gather=plots.pk)
    return [plots, report, make_batch(owner, name="tidy-up", after=report.pk)]


def _with_own_needs(owner, host):
    """One job is held, and the other fits no host."""
    batch = make_batch(owner, name="variants", open=True)
    for needs in ({"memory": "1GB", "runtime": "10m"}, {"cpus": 64}):
        with Intake(owner) as intake:
            adding.add(batch, intake, {"jobs": [{}], "needs": needs})
    host.finish(host.take()[0], outcome=Outcome.OVER_MEMORY, exit_code=None)
    return batch


def _batches(owner):
    """One in each state. The first is under way."""
    host = FakeHost(keeps=["dataset"], cache_bytes=10**9)
    fit = {"command": ["python3", "fit.py", "{index}"], "files": [("fit.py", b"pass")]}
    ended = [
        make_batch(owner, name="alignments", array="1-12", warm=True, **fit),
        make_batch(owner, name="first-try", array="1-500", trial=3, **fit),
    ]
    host.run_all(_result)
    ended += _steps(owner, ended[0], host)
    ended.append(timed.backdate(make_batch(owner, name="gas-plan", open=True, rounds=30), 40))
    timed.steadily(ended[-1], host, 3)
    ended.append(_with_own_needs(owner, host))
    ended.append(make_batch(owner, name="doomed", array="1-200"))
    while work := host.take(10):
        host.sync(host.report(each, exit_code=2, stderr=b"No such file") for each in work)
    ended.append(make_batch(owner, name="hungry", memory="1GB", disk="1GB", time_limit="1h"))
    host.finish(host.take()[0], outcome=Outcome.OVER_MEMORY, exit_code=None)
    ended.append(make_batch(owner, name="abandoned", array="1-5"))
    control.cancel(ended[-1], actor=owner)
    fit["datasets"] = "genomes"
    running = make_batch(owner, name="growth-fits", array="1-60", params={"alpha": "0.1"}, **fit)
    for _ in range(8):
        host.sync(host.report(each, **_result(each)) for each in host.take(7))
    host.take(4)
    environments.add_to(running)
    return [
        running,
        *ended,
        make_batch(owner, name="too-wide", cpus=64, require="host.gpus > 0 && host.cpus > 4"),
        make_batch(owner, name="outbreaks", app="sir-epidemic"),
    ]
