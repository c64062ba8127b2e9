"""The rules for names that become paths, worded for people."""

from django.utils.translation import gettext_lazy as _

from batchyard import names
from scheduler.errors import Refusal

_TEXTS = {
    names.Fault.EMPTY: _("The name “%(name)s” is empty or has an empty part. Give it a name."),
    names.Fault.ESCAPES: _(
        "The name “%(name)s” climbs out of its folder. Use a name without “..” or a leading “/”."
    ),
    names.Fault.CHARACTER: _(
        "The name “%(name)s” has a backslash or a control character in it. Rename it."
    ),
    names.Fault.TOO_LONG: _(
        "The name “%(name)s…” is too long. Keep each part under 255 bytes, and the path under 1,000."
    ),
    names.Fault.TOO_DEEP: _("The name “%(name)s” is more than 32 folders deep. Flatten it."),
}


def check_path(name: str) -> str:
    """Return ``name`` if it stays inside a folder on every system."""
    if fault := names.path_fault(name):
        shown = "".join(c if c.isprintable() else "\ufffd" for c in name[:200])
        raise Refusal("bad_name", str(_TEXTS[fault]), name=shown)
    return name
