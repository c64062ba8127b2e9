"""Taking over the listed jobs of an earlier batch.

They were checked once. Unless a change bears on them, their pages are copied as they are.
"""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from scheduler.apps.definition import Definition
from scheduler.apps.params import as_text
from scheduler.batches import placeholders
from scheduler.batches.again import Earlier
from scheduler.batches.jobs import decode_page
from scheduler.batches.listing import Listing, first_entries, pages_of
from scheduler.batches.recipes import Entry
from scheduler.batches.rules import Rules
from scheduler.errors import FaultList, Refusal
from scheduler.files.refs import FileRef


def list_again(listing: Listing, earlier: Earlier, definition: Definition) -> list[FileRef]:
    """List the earlier batch's jobs, and return the files that are their own."""
    rules, old = listing.rules, earlier.recipe
    rules.check_columns(old.columns)
    # A table's rows have no files of their own, so even a million need not be read.
    owners = [] if old.listed_by == "table" else [e for e in _entries(earlier) if e.files]
    dropped = {e.name for e in owners if earlier.leaves_out(as_text(e.params.get("input", "")))}
    owners = [entry for entry in owners if entry.name not in dropped]
    if len(dropped) == old.listed:
        raise Refusal("invalid", _("No job is left. Keep at least one input."), field="without")
    if not dropped and _still_sound(earlier, rules, definition):
        if not set(rules.recipe.sent_files) <= set(old.sent_files):
            for entry in owners:
                rules.check_files(entry.files)
        if set(old.columns) & set(old.file_params):
            rules.named_files |= old.named_files.keys()
        listing.adopt(earlier.batch, first_entries(earlier.batch))
    else:
        _check_each(listing, (entry for entry in _entries(earlier) if entry.name not in dropped))
    return [file for entry in owners for file in entry.files]


def _entries(earlier: Earlier) -> Iterator[Entry]:
    for page in pages_of(earlier.batch):
        yield from decode_page(page)


def _check_each(listing: Listing, entries: Iterator[Entry]) -> None:
    place = _("Job %(number)d")
    with FaultList() as faults:
        for number, entry in enumerate(entries, 1):
            listing.add(entry, place % {"number": number}, faults, "again")


def _still_sound(earlier: Earlier, rules: Rules, definition: Definition) -> bool:
    """Whether the jobs are asked for nothing that they were not checked for."""
    old, new = earlier.recipe, rules.recipe
    if _demands(earlier.definition, old.columns) != _demands(definition, old.columns):
        return False
    if earlier.definition.templates != definition.templates:
        return False
    left_to_jobs = set(rules.wanted) - {*new.params, *dict(new.grid)}
    if not left_to_jobs <= _in_every_job(earlier):
        return False
    checked = set(zip(old.outputs, old.outputs_of({}), strict=True))
    outputs = zip(new.outputs, new.outputs_of({}), strict=True)
    unchecked = [pattern for pattern, filled in outputs if (pattern, filled) not in checked]
    if set(placeholders.names_in(unchecked)) & set(old.columns):
        return False
    names_files = set(old.columns) & set(old.file_params)
    return not names_files or old.named_files.keys() <= {file.name for file in new.files}


def _demands(definition: Definition, columns: list[str]) -> dict[str, tuple[object, ...]]:
    typed = (param for param in definition.params if param.name in columns)
    return {param.name: (param.type, param.choices, param.min, param.max) for param in typed}


def _in_every_job(earlier: Earlier) -> set[str]:
    """A recipe may not list them, but what its command needed must be among them."""
    old, definition = earlier.recipe, earlier.definition
    needed = {param.name for param in definition.params}
    if "prepare_job" not in definition.hooks:
        commands = [word for program in definition.programs for word in program.command]
        needed |= set(placeholders.names_in([*old.command, *commands, *old.outputs]))
    return {*old.full_columns, *(needed - {*old.params, *dict(old.grid)})}
