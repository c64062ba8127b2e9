"""Keys of batch.toml written below ``[grid]`` or ``[params]``, where TOML puts them inside."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from django.utils.translation import gettext as _

from scheduler.batches.spec import NEWER_KEYS, Submission, has_own_command
from scheduler.errors import FaultList, Refusal

Suspect = tuple[str, str]
"""A section, and a name in it that is also a key of a submission."""

_ONCE_FREE = {
    *("disk", "gpus", "time_limit", "resumable", "require", "network", "image", "vm"),
    *NEWER_KEYS,
}
"""Released scripts may have unused parameters with these names, so those only get a warning."""


def check_unread(data: Any) -> None:
    """Refuse those that would otherwise be met as a bad value, or as a batch with no command."""
    if not isinstance(data, Mapping):
        return
    lacking = () if "app" in data or has_own_command(data) else ("app", "command")
    _refuse(
        (section, key)
        for section, key in _suspects(data)
        if key in lacking or (section == "params" and isinstance(data[section][key], list | dict))
    )


def check_unused(spec: Mapping[str, Any], used: Collection[str]) -> None:
    """A parameter may have a key's name, as long as the command or the app uses it."""
    _refuse((section, key) for section, key in _suspects(spec) if key not in {*used, *_ONCE_FREE})


def _suspects(data: Mapping[str, Any]) -> Iterator[Suspect]:
    for section in ("grid", "params"):
        if isinstance(names := data.get(section), Mapping):
            yield from ((section, key) for key in names if key in Submission._declared_fields)


def _refuse(found: Iterable[Suspect]) -> None:
    text = _(
        "“%(key)s” is a key of the batch, but here it is part of [%(section)s]. "
        "In batch.toml, move it above [%(section)s]; if it is a parameter, use it as {%(key)s}."
    )
    with FaultList() as faults:
        for section, key in found:
            faults.add(Refusal("misplaced_key", text, field=section, section=section, key=key))
