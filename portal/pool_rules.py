"""The rules in force, as sentences made from the settings."""

from collections.abc import Iterator
from typing import NamedTuple

from django.utils.translation import gettext as _
from django.utils.translation import ngettext, npgettext_lazy

from portal.admin.rules import SETTINGS
from portal.templatetags.wording import percent, size
from scheduler import phrases
from scheduler.batches.models import MAX_FAILURES
from scheduler.policy.rules import DAY, Rules
from scheduler.site.models import SiteSettings

_UNITS = [
    (DAY, npgettext_lazy("in a pool rule", "%(count)d day", "%(count)d days", "count")),
    (3600, npgettext_lazy("in a pool rule", "%(count)d hour", "%(count)d hours", "count")),
    (60, npgettext_lazy("in a pool rule", "%(count)d minute", "%(count)d minutes", "count")),
    (1, npgettext_lazy("in a pool rule", "%(count)d second", "%(count)d seconds", "count")),
]


class Rule(NamedTuple):
    """A sentence, and the setting that it was made from, if any."""

    text: str
    setting: str = ""

    @property
    def label(self) -> str:
        if self.setting in SETTINGS:
            return str(SETTINGS[self.setting].label)
        field = SiteSettings._meta.get_field(self.setting)
        return str(field.verbose_name)  # type: ignore[union-attr]


def sections(site: SiteSettings) -> dict[str, list[Rule]]:
    return {
        _("Where jobs run"): list(_places(site.rules)),
        _("Limits"): [*_limits(site.rules), *_storage(site)],
        _("Whose turn it is"): list(_turns(site.rules)),
        _("Wide jobs"): list(_wide_jobs(site.rules)),
    }


def _time(seconds: float) -> str:
    """Spelled out, in the largest unit that says it exactly. People count a few days in hours."""
    units = _UNITS if seconds > 4 * DAY else _UNITS[1:]
    length, text = next(unit for unit in units if not round(seconds) % unit[0])
    return text % {"count": round(seconds) // length}


def _percent(fraction: float) -> str:
    return percent(round(100 * fraction, 2))


def _places(rules: Rules) -> Iterator[Rule]:
    yield Rule(
        _("Jobs stay on home hosts, unless their batch or its app opts in to campus or foreign.")
    )
    yield Rule(_("A host's pool is set by its enrolment token or by an admin, never by the host."))
    yield Rule(_("A job goes only to a host that has all that it asks for."))
    yield Rule(_("A host that must stop soon gets only jobs that are short or resumable."))
    if rules.allow_network:
        text = _(
            "A job in a sandbox has no network, unless it asks and the host's owner allows it."
        )
    else:
        text = _("A job in a sandbox has no network, and may not ask for it.")
    yield Rule(text, "allow_network")


def _limits(rules: Rules) -> Iterator[Rule]:
    text = _("A job that runs for more than %(time)s is stopped and held.")
    yield Rule(text % {"time": _time(rules.max_run_seconds)}, "max_run_seconds")
    text = _(
        "A resumable job goes on from its checkpoint instead. Time between checkpoints: %(time)s."
    )
    yield Rule(text % {"time": _time(rules.checkpoint_seconds)}, "checkpoint_seconds")
    yield Rule(_("A job that uses more memory or disk than it asked for is stopped and held."))
    text = ngettext(
        "A job fails after %(count)d failed attempt.",
        "A job fails after %(count)d failed attempts.",
        MAX_FAILURES,
    )
    yield Rule(text % {"count": MAX_FAILURES})


def _storage(site: SiteSettings) -> Iterator[Rule]:
    text = _("A job may bring back %(size)s of outputs.")
    yield Rule(text % {"size": size(site.max_output_bytes)}, "max_output_bytes")
    if days := site.retention_days:
        text = ngettext(
            "A batch is deleted %(count)d day after it ends, unless it is marked to be kept.",
            "A batch is deleted %(count)d days after it ends, unless it is marked to be kept.",
            days,
        ) % {"count": days}
    else:
        text = _("A batch is kept until its submitter deletes it.")
    yield Rule(text, "retention_days")


def _turns(rules: Rules) -> Iterator[Rule]:
    yield Rule(_("Submitters who have work split the pool by their shares."))
    if rules.credit_seconds:
        text = _("Whoever has used less than their share catches up, by at most %(time)s of it.")
        yield Rule(text % {"time": _time(rules.credit_seconds)}, "credit_seconds")
    if rules.express_fraction:
        text = _("Small batches go out of turn, on up to %(part)s of their submitter's share.")
        yield Rule(text % {"part": _percent(rules.express_fraction)}, "express_fraction")
    if rules.contribution_weight:
        yield Rule(_("Contributing hosts raises your share."), "contribution_weight")
    if rules.waste_fraction and rules.max_live_attempts > 1:
        text = _(
            "Near a batch's end, slow jobs are copied. About %(part)s of all work may go on that."
        )
        yield Rule(text % {"part": _percent(rules.waste_fraction)}, "waste_fraction")


def _wide_jobs(rules: Rules) -> Iterator[Rule]:
    if not rules.drain_hosts:
        yield Rule(_("No host makes room, so a wide job waits until one has it."), "drain_hosts")
        return
    text = ngettext(
        "While wide jobs wait, %(count)s host makes room by letting small jobs end.",
        "While wide jobs wait, up to %(count)s hosts make room by letting small jobs end.",
        rules.drain_hosts,
    )
    yield Rule(text % {"count": phrases.number(rules.drain_hosts)}, "drain_hosts")
    text = _("A host frees only what is needed, and at most %(part)s unless a job needs more.")
    yield Rule(text % {"part": _percent(rules.drain_fraction)}, "drain_fraction")
    if rules.wide_hold_seconds:
        text = _("It then keeps the room for wide jobs for %(time)s.")
        yield Rule(text % {"time": _time(rules.wide_hold_seconds)}, "wide_hold_seconds")
