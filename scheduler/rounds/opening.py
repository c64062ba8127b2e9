"""What is particular to submitting an open batch."""

from collections.abc import Mapping
from typing import Any

from batchyard.names import MAP_RESULTS
from scheduler.apps.definition import Definition
from scheduler.batches.recipes import Recipe
from scheduler.batches.spec import SOURCES
from scheduler.errors import Refusal
from scheduler.phrases import gettext as _

CLOSE_AFTER_SECONDS = 3600
_OF_OPEN_BATCHES = {
    "close_after_seconds": "close_after",
    "adaptive": "adaptive",
    "expected_rounds": "rounds",
}
_OF_ALL_JOBS = (*SOURCES, "grid", "trial")


def check(spec: Mapping[str, Any], definition: Definition) -> None:
    """Every job of an open batch belongs to a round, so nothing else may make one."""
    if not spec.get("open"):
        for key in (key for column, key in _OF_OPEN_BATCHES.items() if column in spec):
            text = _("“%(key)s” is for an open batch. Set “open” too, or leave it out.")
            raise Refusal("invalid", text, field=key, key=key)
        return
    for key in filter(spec.get, _OF_ALL_JOBS):
        text = _("An open batch starts with no jobs, so it takes no “%(key)s”. Add jobs in rounds.")
        raise Refusal("invalid", text, field=key, key=key)
    for hook in definition.hooks_that_add_jobs:
        text = _("This app has the hook %(hook)s, so its batches cannot be open. Leave “open” out.")
        raise Refusal("invalid", text, field="open", hook=hook)


def allow_maps(recipe: Recipe, definition: Definition) -> None:
    """Any round may be a map, and none need be."""
    if MAP_RESULTS not in recipe.outputs:
        recipe.outputs.append(MAP_RESULTS)
    if MAP_RESULTS not in definition.outputs:
        recipe.optional_outputs.append(MAP_RESULTS)


def columns(spec: Mapping[str, Any]) -> dict[str, Any]:
    """Of the new batch."""
    given = {column: spec[column] for column in _OF_OPEN_BATCHES if column in spec}
    return {"grows": True, "in_rounds": True, "close_after_seconds": CLOSE_AFTER_SECONDS} | given
