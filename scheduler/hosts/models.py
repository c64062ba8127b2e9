from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.conf import settings
from django.contrib.auth.models import Group
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from scheduler.credentials import Credential
from scheduler.database.stored import Stored
from scheduler.hosts import traits
from scheduler.hosts.profiles import AppNames, Profile, column
from scheduler.policy.facts import HostFacts
from scheduler.policy.learning import HostRecord
from scheduler.policy.matching import Offer
from scheduler.policy.requirements import Value
from scheduler.submitters.models import Submitter


class Pool(models.TextChoices):
    """From nearest to farthest. A batch's reach is the farthest pool that it may run in."""

    HOME = "home", pgettext_lazy("pool", "home")
    CAMPUS = "campus", pgettext_lazy("pool", "campus")
    FOREIGN = "foreign", pgettext_lazy("pool", "foreign")


class Standing(models.TextChoices):
    """What the admins have decided about a host."""

    SERVING = "serving", pgettext_lazy("host", "in service")
    DRAINED = "drained", pgettext_lazy("host", "drained")
    BANNED = "banned", pgettext_lazy("host", "banned")


class Client(models.TextChoices):
    """The program that a host asks for work with."""

    AGENT = "agent", _("Batchyard's agent")
    BOINC = "boinc", _("BOINC")


BOINC_ABSENCE = timedelta(days=3)
"""How long a BOINC client may be away and keep its attempts: a long weekend."""


def silent_since(now: datetime) -> datetime:
    """A host that was expected before this has let its lease run out."""
    return now - timedelta(seconds=settings.HOST_LEASE_SECONDS)


def in_touch(now: datetime) -> models.Q:
    """Hosts whose `leases` have not run out."""
    since = silent_since(now)
    return models.Q(last_seen__gte=since) | models.Q(due_at__gte=since)


class EnrolmentToken(Credential):
    """Lets any number of hosts join a pool. It can do nothing else."""

    PREFIX = "bye"

    pool = models.CharField(_("pool"), max_length=10, choices=Pool, default=Pool.HOME)
    owner = models.ForeignKey(
        Submitter,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="enrolment_tokens",
        verbose_name=_("owner"),
    )

    class Meta:
        verbose_name = _("enrolment token")
        verbose_name_plural = _("enrolment tokens")

    def __str__(self) -> str:
        return f"{self.hint}…"


class Listener(msgspec.Struct, frozen=True):
    """From a `wire.Peer`. The ``epoch`` is when, by the server's clock, the host's read zero."""

    ip: str
    port: int
    sealed_key: str
    epoch: float
    is_usable: bool

    def __str__(self) -> str:
        return f"[{self.ip}]:{self.port}" if ":" in self.ip else f"{self.ip}:{self.port}"


class HostQuerySet(models.QuerySet["Host"]):
    def enrolled(self) -> "HostQuerySet":
        return self.filter(revoked_at=None)

    def online(self, now: datetime | None = None) -> "HostQuerySet":
        """The pool's capacity: hosts that are in touch and take work."""
        now = now or timezone.now()
        able = self.enrolled().filter(standing=Standing.SERVING, trouble__isnull=True)
        return able.filter(in_touch(now)).exclude(resting_until__gt=now)

    def gone(self, now: datetime) -> "HostQuerySet":
        """Those from which no result is to be expected."""
        shut_out = ~models.Q(revoked_at=None) | models.Q(standing=Standing.BANNED)
        may_be_off = models.Q(client=Client.BOINC, last_seen__gte=now - BOINC_ABSENCE)
        revoked_keys = EnrolmentToken.objects.exclude(revoked_at=None)
        shut_out |= models.Q(client=Client.BOINC, token__in=revoked_keys)
        return self.filter(shut_out | ~(in_touch(now) | may_be_off))

    def profiles(self, *more: Any, without: Collection[str] = ()) -> Iterator[tuple[Any, ...]]:
        """Each host's `Profile`, then its ``more`` columns. It is far cheaper than whole hosts.

        The columns that it is ``without`` are None.
        """
        blank = models.Value(None, models.TextField())
        columns = [blank if name in without else column(name) for name in Profile._fields]
        apps = AppNames()
        for row in self.values_list(*columns, *more):
            yield apps.applied(Profile._make(row[: len(columns)])), *row[len(columns) :]

    def seen_by(self, user: Submitter) -> "HostQuerySet":
        """Anyone can become a volunteer, so they see only their own."""
        return self.enrolled() if user.may_submit else self.enrolled().filter(owner=user)

    def managed_by(self, user: Submitter) -> "HostQuerySet":
        return self.all() if user.is_superuser else self.filter(owner=user)

    def with_running(self) -> "HostQuerySet":
        live = models.FilteredRelation("attempts", condition=models.Q(attempts__state="running"))
        return self.alias(live=live).annotate(running=models.Count("live"))


class Host(Credential):
    PREFIX = "byh"

    name = models.CharField(_("name"), max_length=200)
    pool = models.CharField(_("pool"), max_length=10, choices=Pool)
    owner = models.ForeignKey(
        Submitter,
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="hosts",
        verbose_name=_("owner"),
    )
    group = models.ForeignKey(
        Group,
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="hosts",
        verbose_name=_("contributed by the group"),
        help_text=_("The host then raises this group's share, and not its owner's."),
    )
    token = models.ForeignKey(
        EnrolmentToken,
        models.SET_NULL,
        null=True,
        editable=False,
        related_name="hosts",
        verbose_name=_("enrolment token"),
    )
    standing = models.CharField(
        pgettext_lazy("host", "state"),
        max_length=10,
        choices=Standing,
        default=Standing.SERVING,
        editable=False,
    )
    platform = models.CharField(_("platform"), max_length=100)
    client = models.CharField(_("client"), max_length=10, choices=Client, default=Client.AGENT)
    targets = models.TextField(
        blank=True, editable=False, help_text="A BOINC client's, best first."
    )
    cpus = models.PositiveIntegerField(_("CPUs"))
    memory_bytes = models.PositiveBigIntegerField(_("memory"))
    disk_bytes = models.PositiveBigIntegerField(_("disk"), default=0)
    gpus = models.PositiveSmallIntegerField(_("GPUs"), default=0)
    runners = models.JSONField(_("runners"), default=list, blank=True)
    allow_scripts = models.BooleanField(_("runs submitters' own commands"), default=False)
    allow_network = models.BooleanField(_("lets jobs use the network"), default=True)
    app_names = models.JSONField(default=list, editable=False, help_text="Set on the agent.")
    keeps = models.JSONField(default=list, editable=False, help_text="Kinds of `Want`.")
    cache_bytes = models.PositiveBigIntegerField(default=0, editable=False)
    holdings = models.JSONField(default=list, editable=False, help_text="Digests of wants.")
    stored_listener = models.JSONField(null=True, editable=False, help_text="For other hosts.")
    attributes = models.JSONField(_("attributes"), default=dict, blank=True)
    agent_version = models.CharField(_("agent version"), max_length=40, blank=True)
    last_seen = models.DateTimeField(_("last seen"), default=timezone.now)
    due_at = models.DateTimeField(null=True, editable=False, help_text="If told to take its time.")
    trouble = models.JSONField(null=True, editable=False, help_text="Why it asks for no work.")
    resting_until = models.DateTimeField(null=True, editable=False, help_text="After its failures.")

    # For pipelines: see `scheduler.gauges`.
    free_cores = models.FloatField(null=True, editable=False)
    cpu_percent = models.PositiveSmallIntegerField(default=100, editable=False)
    owes_soundings = models.BooleanField(default=False, editable=False)

    # How a BOINC client, which has only its owner's key, is told from that owner's others.
    boinc_cpid = models.CharField(max_length=64, blank=True, editable=False)
    boinc_seqno = models.PositiveIntegerField(default=0, editable=False)
    boinc_aborts = models.JSONField(
        default=dict, editable=False, help_text="When each aborted job was first reported."
    )

    stored_record = models.JSONField(default=dict, editable=False)
    record = Stored(HostRecord, "stored_record")

    # What its owner asks for.
    only_apps = models.JSONField(_("only these apps"), default=list, blank=True)
    only_submitters = models.JSONField(_("only these submitters"), default=list, blank=True)
    min_slack_seconds = models.PositiveIntegerField(_("minimum slack"), default=0)
    shortest_job_seconds = models.PositiveIntegerField(_("shortest job"), default=0)
    longest_job_seconds = models.PositiveIntegerField(_("longest job"), default=0)

    objects = HostQuerySet.as_manager()

    class Meta:
        verbose_name = _("host")
        verbose_name_plural = _("hosts")

    def __str__(self) -> str:
        return self.name

    @property
    def listener(self) -> Listener | None:
        return msgspec.convert(self.stored_listener, Listener) if self.stored_listener else None

    @property
    def offer(self) -> Offer:
        return AppNames().applied(self._profile).offer

    @property
    def traits(self) -> dict[str, Value]:
        """All that a requirement sees of it, for people to read."""
        return {name: traits.shown(value) for name, value in traits.of(self._profile).items()}

    @property
    def facts(self) -> HostFacts:
        return self._profile.facts

    @property
    def _profile(self) -> Profile:
        return Profile(*(getattr(self, name) for name in Profile._fields))

    @property
    def takes_work(self) -> bool:
        rests = self.resting_until and self.resting_until > timezone.now()
        return self.standing == Standing.SERVING and not rests

    @property
    def expected_at(self) -> datetime:
        return max(self.last_seen, self.due_at or self.last_seen)

    @property
    def is_in_touch(self) -> bool:
        return self.expected_at >= silent_since(timezone.now())

    @property
    def online(self) -> bool:
        return self.is_in_touch and self.takes_work and not (self.revoked_at or self.trouble)
