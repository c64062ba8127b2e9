"""Notices in words, for the site and for mail, in whatever language is active."""

from datetime import datetime

from django.contrib.humanize.templatetags.humanize import intcomma
from django.urls import reverse
from django.utils import formats, timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from batchyard.units import format_size
from scheduler.reasons import in_words
from scheduler.submitters.models import Notice

Code = Notice.Code
MAX_PACKAGES_LISTED = 50


def subject(notice: Notice) -> str:
    values = notice.values
    if notice.code == Code.NEW_PACKAGES:
        count = len(values["packages"])
        text = ngettext("%(count)d new package", "%(count)d new packages", count)
        return text % {"count": count}
    texts: dict[str, str] = {
        Code.QUOTA_WARNING: _("Your disk quota is nearly full"),
        Code.QUOTA_FULL: _("Your disk quota is full"),
        Code.BATCH_FINISHED: _("“%(name)s” has finished"),
        Code.BATCH_REJECTED: _("“%(name)s” was rejected"),
        Code.BATCH_EXPIRING: _("“%(name)s” will soon be deleted"),
        Code.BATCH_EXPIRED: _("“%(name)s” has been deleted"),
    }
    return " ".join((texts[notice.code] % values).split())  # One line, as a header must be.


def body(notice: Notice) -> str:
    values = notice.values
    match notice.code:
        case Code.QUOTA_WARNING | Code.QUOTA_FULL:
            return _quota(notice)
        case Code.BATCH_FINISHED:
            return _outcome(values["succeeded"], values["failed"])
        case Code.BATCH_REJECTED:
            return in_words(values["reason"])
        case Code.BATCH_EXPIRING:
            moment = timezone.localtime(datetime.fromisoformat(values["expires_at"]))
            text = _("It expires on %(date)s. Download its results, or switch on “keep”.")
            return text % {"date": formats.date_format(moment)}
        case Code.BATCH_EXPIRED:
            return _("It was older than this site keeps finished batches.")
    return _packages(values["packages"])


def path(notice: Notice) -> str:
    """The page on which to act on it."""
    if notice.code in (Code.QUOTA_WARNING, Code.QUOTA_FULL):
        return reverse("usage")
    batches = {item["batch"] for item in notice.values.get("packages", [notice.values])}
    if len(batches) == 1 and notice.code != Code.BATCH_EXPIRED:
        return reverse("batch-detail", args=[batches.pop()])
    return reverse("batch-list")


def _quota(notice: Notice) -> str:
    if notice.code == Code.QUOTA_FULL:
        text = _(
            "You use %(used_bytes)s of %(quota_bytes)s. Your results are safe, but no new job "
            "starts until you delete a batch or an admin gives you more."
        )
    else:
        text = _(
            "You use %(used_bytes)s of %(quota_bytes)s. When it is full, no new job starts. "
            "Delete the batches that you have downloaded."
        )
    return text % {name: format_size(size) for name, size in notice.values.items()}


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
        % (package | {"count": intcomma(package["jobs"]), "size": format_size(package["size"])})
        for package in packages[:MAX_PACKAGES_LISTED]
    ]
    if more := len(packages) - len(lines):
        lines.append(ngettext("and %(count)d more", "and %(count)d more", more) % {"count": more})
    return "\n".join(lines)
