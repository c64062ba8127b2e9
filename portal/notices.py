"""Notices in words, for the site and for mail, in whatever language is active."""

from typing import Any, NamedTuple

from django.contrib.humanize.templatetags.humanize import intcomma
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from scheduler import phrases
from scheduler.reasons import in_words, shown
from scheduler.submitters.models import Notice

Code = Notice.Code
MAX_PACKAGES_LISTED = 50


class Wording(NamedTuple):
    subject: Any
    body: Any
    route: str = "batch-detail"
    """The page on which to act on it."""


WORDINGS: dict[str, Wording] = {
    Code.QUOTA_WARNING: Wording(
        _("Your disk quota is nearly full"),
        _(
            "You use %(used_bytes)s of %(quota_bytes)s. When it is full, no new job starts. "
            "Delete the batches that you have downloaded."
        ),
        "usage",
    ),
    Code.QUOTA_FULL: Wording(
        _("Your disk quota is full"),
        _(
            "You use %(used_bytes)s of %(quota_bytes)s. Your results are safe, but no new job "
            "starts until you delete a batch or an admin gives you more."
        ),
        "usage",
    ),
    Code.BATCH_FINISHED: Wording(_("“%(name)s” has finished"), "%(outcome)s"),
    Code.BATCH_REJECTED: Wording(_("“%(name)s” was rejected"), "%(reason)s"),
    Code.BATCH_PAUSED: Wording(_("“%(name)s” has paused and waits for you"), "%(reason)s"),
    Code.STEP_STALLED: Wording(_("“%(name)s” is held up by an earlier batch"), "%(reason)s"),
    Code.BATCH_CANCELLED: Wording(_("“%(name)s” was cancelled"), "%(reason)s"),
    Code.BATCH_SHARED: Wording(
        _("“%(name)s” was shared with you"), _("%(owner)s shared it with the group %(group)s.")
    ),
    Code.BATCH_EXPIRING: Wording(
        _("“%(name)s” will soon be deleted"),
        _("It expires on %(expires_at)s. Download its results, or switch on “keep”."),
    ),
    Code.BATCH_EXPIRED: Wording(
        _("“%(name)s” has been deleted"),
        _("It was older than this site keeps finished batches."),
        "batch-list",
    ),
    Code.NEW_PACKAGES: Wording("%(count)s", "%(packages)s"),
    Code.QUOTA_REQUESTED: Wording(
        _("%(username)s asks for a larger quota"),
        _("They would like %(wanted_bytes)s in all."),
        "admin:index",
    ),
    Code.QUOTA_GRANTED: Wording(
        _("Your disk quota was raised"), _("It is now %(quota_bytes)s."), "usage"
    ),
    Code.QUOTA_DECLINED: Wording(
        _("Your disk quota stays as it is"),
        _("An admin declined your request for %(wanted_bytes)s."),
        "usage",
    ),
    Code.ACCESS_REQUESTED: Wording(
        _("%(username)s asks for access"),
        _("They would like to submit batches."),
        "admin:scheduler_accessrequest_changelist",
    ),
    Code.ACCESS_GRANTED: Wording(
        _("You can now submit batches"), _("An admin approved your account."), "app-list"
    ),
    Code.ACCESS_DECLINED: Wording(
        _("Your request for access was declined"),
        _("You can still lend your computers to the pool."),
        "home",
    ),
    Code.ACCOUNT_ENDING: Wording(
        _("Your account will soon end"),
        _("It ends on %(ends_at)s. Download your results before then, or ask an admin for time."),
        "batch-list",
    ),
    Code.HANDED_OVER: Wording(
        _("The batches and hosts of %(username)s are now yours"),
        _("Their account was deactivated. What it stored counts against your quota."),
        "usage",
    ),
}


def subject(notice: Notice) -> str:
    """One line, as a header must be."""
    return " ".join((WORDINGS[notice.code].subject % _values(notice)).split())


def body(notice: Notice) -> str:
    return WORDINGS[notice.code].body % _values(notice)


def path(notice: Notice) -> str:
    if (route := WORDINGS[notice.code].route) != "batch-detail":
        return reverse(route)
    first, *others = {item["batch"] for item in notice.values.get("packages", [notice.values])}
    return reverse("batch-list") if others else reverse(route, args=[first])


def _values(notice: Notice) -> dict[str, Any]:
    values = {name: shown(name, value) for name, value in notice.values.items()}
    match notice.values:
        case {"reason": reason}:
            values["reason"] = in_words(reason)
        case {"succeeded": succeeded, "failed": failed}:
            values["outcome"] = _outcome(succeeded, failed)
        case {"packages": packages}:
            text = ngettext("%(count)d new package", "%(count)d new packages", len(packages))
            values = {"count": text % {"count": len(packages)}, "packages": _packages(packages)}
    return values


def _outcome(succeeded: int, failed: int) -> str:
    text = ngettext("%(count)s job succeeded.", "%(count)s jobs succeeded.", succeeded)
    sentences = [text % {"count": intcomma(succeeded)}]
    if failed:
        text = ngettext("%(count)s job failed.", "%(count)s jobs failed.", failed)
        sentences.append(text % {"count": intcomma(failed)})
    return " ".join(sentences)


def _packages(packages: list[dict]) -> str:
    lines = [
        ngettext(
            "“%(name)s”, package %(number)d: %(count)s result, %(size)s",
            "“%(name)s”, package %(number)d: %(count)s results, %(size)s",
            package["jobs"],
        )
        % (package | {"count": intcomma(package["jobs"]), "size": phrases.size(package["size"])})
        for package in packages[:MAX_PACKAGES_LISTED]
    ]
    if more := len(packages) - len(lines):
        lines.append(ngettext("and %(count)d more", "and %(count)d more", more) % {"count": more})
    return "\n".join(lines)
