"""What a batch's jobs need of a host: the app's keys, as the submission has changed them."""

from collections.abc import Collection, Mapping
from typing import Any

from batchyard.names import is_image_file
from scheduler.apps.definition import Definition
from scheduler.batches import limits
from scheduler.batches.spec import has_own_command
from scheduler.errors import Forbidden, Refusal, suggestion
from scheduler.files.names import check_output
from scheduler.keys import NeedsKeys
from scheduler.phrases import gettext as _
from scheduler.policy import requirements
from scheduler.policy.rules import Rules

IMAGE_KEYS = ("image", "vm")


def chosen(definition: Definition, spec: Mapping[str, Any]) -> dict[str, Any]:
    """As the columns of a batch. The app's requirement holds beside the batch's own."""
    needs = {key: spec.get(key, getattr(definition, key)) for key in NeedsKeys.NAMES}
    return needs | {
        "resumable": [check_output(pattern) for pattern in needs["resumable"]],
        "requirement": requirements.joined(definition.requirement, spec.get("requirement", "")),
    }


def check_allowed(definition: Definition, spec: Mapping[str, Any], rules: Rules) -> None:
    limits.check_time(spec.get("time_limit_seconds", 0), rules)
    limits.check_resumable(spec.get("resumable", []), definition.quorum)
    # An image decides what an app's command does, so only the app may name its own.
    for key in IMAGE_KEYS:
        if spec.get(key) and not has_own_command(spec):
            text = _("An app brings its own image. Leave “%(key)s” out, or give your own command.")
            raise Refusal("invalid", text, field=key, key=key)
    if spec.get("network", definition.network) and not rules.allow_network:
        text = _("This pool gives jobs no network. Send what they need as files, or ask an admin.")
        raise Forbidden("network_not_allowed", text, field="network")


def check_image(image: str, vm: str, files: Collection[str]) -> None:
    """``files`` are the names of those that every job gets."""
    if image and vm:
        text = _("A job runs in a container or in a virtual machine. Keep “image” or “vm”.")
        raise Refusal("invalid", text, field="vm")
    key, name = ("vm", vm) if vm else ("image", image)
    if (vm or is_image_file(image)) and name not in files:
        text = _("The image “%(name)s” is not among the files. Add it to them. %(hint)s")
        hint = suggestion(name, list(files)[:1000])
        raise Refusal("missing_file", text, field=key, name=name, hint=hint)
