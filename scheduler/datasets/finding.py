"""From ``[GROUP/]NAME[@VERSION]``, as a submitter types it, to what they may read."""

import re

from scheduler.datasets.models import Dataset, DatasetVersion
from scheduler.errors import Refusal, suggestion
from scheduler.phrases import gettext as _
from scheduler.phrases import storable
from scheduler.submitters.models import Submitter

_TYPED = re.compile(r"(?:(?P<group>.+)/)?(?P<name>.*?)(?:@(?P<number>[0-9]{1,9}))?", re.DOTALL)


def _parts(typed: str) -> re.Match[str]:
    match = _TYPED.fullmatch(storable(typed, 300).strip().removesuffix("/"))
    assert match
    return match


def dataset(user: Submitter, typed: str) -> Dataset:
    """A bare name means the user's own, so that no colleague's new dataset can take its place."""
    parts, readable = _parts(typed), Dataset.objects.readable_by(user).with_versions()
    found = list(readable.filter(name=parts["name"]))
    if parts["group"]:
        found = [each for each in found if each.group_name == parts["group"]]
    elif own := [each for each in found if not each.group_id]:
        found = own
    if len(found) > 1:
        text = _("Several of your groups have a dataset “%(name)s”. %(hint)s")
        hint = suggestion("", map(str, found))
        raise Refusal("ambiguous_dataset", text, field="datasets", name=parts["name"], hint=hint)
    if not found:
        raise unknown(typed, suggestion(typed, map(str, readable)))
    return found[0]


def version(user: Submitter, typed: str) -> DatasetVersion:
    """The newest, unless ``typed`` has a number."""
    versions, number = dataset(user, typed).whole_versions, _parts(typed)["number"]
    for each in versions:
        if number is None or each.number == int(number):
            return each
    raise unknown(typed, suggestion("", map(str, versions)))


def unknown(typed: str, hint: str = "") -> Refusal:
    """The same whether there is none, or it is somebody else's."""
    text = _("There is no dataset “%(name)s” that you can use. %(hint)s")
    hint = hint or _("Add it, or ask its owner to share it with a group of yours.")
    return Refusal("unknown_dataset", text, field="datasets", name=storable(typed, 300), hint=hint)
