"""Submitting an earlier batch again, with changes.

The earlier batch is read from its recipe. Its files and listed jobs never pass through the keys of
a submission, so their number costs little.
"""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Any

from django.utils.translation import gettext as _

from scheduler.apps.models import App
from scheduler.apps.params import Params, as_text
from scheduler.batches import placeholders
from scheduler.batches.listing import first_entries
from scheduler.batches.models import Batch
from scheduler.batches.recipes import COMMAND_LINE
from scheduler.batches.spec import OF_ROUNDS, SOURCES, Again
from scheduler.errors import NotFound, Refusal
from scheduler.files.names import folders_of
from scheduler.files.refs import FileRef
from scheduler.keys import NeedsKeys
from scheduler.pipelines import describing
from scheduler.policy import requirements
from scheduler.steps.kinds import StepKind
from scheduler.submitters.models import Submitter

Keys = dict[str, Any]

_ALTERNATIVES = ({"app", "command"}, {*SOURCES}, {*StepKind.values})
_EMPTY: tuple[Any, ...] = (None, "", [], [""], {})


def submission(batch: Batch, submitter: Submitter) -> Keys:
    """The keys that repeat a batch. ``again`` stands for its listed jobs, and lends its files."""
    earlier = Earlier(batch, submitter)
    files = {"files": [_as_key(file) for file in earlier.files()]} if earlier.files() else {}
    return {"again": batch.pk} | earlier.keys() | files


def named_in(data: Any, submitter: Submitter) -> "Earlier | None":
    """The batch that a submission's ``again`` names."""
    if not isinstance(data, Mapping):
        return None
    given = Again.read({key: data.get(key) for key in Again._declared_fields})
    if "again" not in given:
        if "without" in given:
            text = _("“without” leaves out files of an earlier batch. Name that one with “again”.")
            raise Refusal("invalid", text, field="without")
        return None
    if not (batch := Batch.objects.readable_by(submitter).filter(pk=given["again"]).first()):
        text = _("There is no batch %(batch)d that you can see. It may have been deleted.")
        raise NotFound("not_found", text, field="again", batch=given["again"])
    return Earlier(batch, submitter, given.get("without", []))


def labels(name: str) -> tuple[str, str, str]:
    """What stands for a file in ``without``, from the narrowest to the widest."""
    top, slash, _rest = name.partition("/")
    if slash:
        return name, f"{top}/", "*/"
    _stem, dot, suffix = name.rpartition(".")
    return name, f"*.{suffix}" if dot else name, "*"


def grouped(names: Collection[str], most: int) -> dict[str, list[str]]:
    """Files under the narrowest labels that make at most ``most`` groups."""
    labelled = [labels(name) for name in names]
    level = next((n for n in (0, 1) if len({each[n] for each in labelled}) <= most), 2)
    groups: dict[str, list[str]] = {}
    for each in labelled:
        groups.setdefault(each[level], []).append(each[0])
    return {group[0] if len(group) == 1 else label: group for label, group in groups.items()}


def _as_key(file: FileRef) -> Keys:
    key = {"name": file.name, "sha256": file.sha256, "size": file.size}
    return key | ({"executable": True} if file.executable else {})


class Earlier:
    """A batch that ``submitter`` can read, as the start of a new one."""

    def __init__(self, batch: Batch, submitter: Submitter, without: Collection[str] = ()) -> None:
        self.batch, self.submitter = batch, submitter
        self.recipe, self.definition = batch.plan.recipe, batch.version.definition
        self.without = {name.removeprefix("./") for name in without}
        self.unmatched = set(self.without)

    @cached_property
    def made_by_app(self) -> bool:
        recipe = self.recipe
        if recipe.listed_by or "prepare_batch" not in self.definition.hooks:
            return recipe.listed_by == "app"
        if self.definition.makes_jobs or not recipe.listed:
            return True
        # The recipe does not say. Jobs from “each” have an input. Those from a table have no
        # files of their own, yet the batch holds one more than it sends: the table.
        first = first_entries(self.batch)[0]
        if first.files:
            return "input" not in first.params
        return self.batch.holds.count() <= len(self.lendable())

    @property
    def lists_jobs(self) -> bool:
        """Whether its submitter listed its jobs. Those that a hook listed are made anew."""
        return bool(self.recipe.listed) and not self.made_by_app

    def newer_version(self) -> str:
        """A sentence, if the app has changed since."""
        old, new = self.batch.version, self.batch.version.app.version
        text = _("The app has changed. That batch ran version %(old)d, and this one gets %(new)d.")
        return "" if old == new else text % {"old": old.number, "new": new.number}

    def keys(self) -> Keys:
        """All but the files and listed jobs. What it left to the app is left to the app again."""
        batch, recipe, definition = self.batch, self.recipe, self.definition
        declared = {param.name for param in definition.params}  # If empty, it was left out.
        added = recipe.outputs[len(definition.outputs) :]  # A map's results come by themselves.
        keys: Keys = {
            "name": batch.name,
            "app": None if recipe.command or recipe.graph else batch.version.app.name,
            "command": recipe.command,
            "params": {k: v for k, v in recipe.params.items() if v != "" or k not in declared},
            "outputs": [o for o in added if o not in recipe.optional_outputs],
            "datasets": list(map(str, recipe.datasets)),
            "array": self._array(),
            "grid": dict(recipe.grid),
        }
        if recipe.graph:
            keys |= describing.as_keys(recipe.graph)
        if batch.in_rounds:
            keys |= {"open": True, "close_after": batch.close_after_seconds}
            keys |= {"rounds": batch.expected_rounds} if batch.expected_rounds else {}
            keys |= {} if batch.adaptive else {"adaptive": False}
        if batch.follows:
            keys |= batch.step.as_keys()
        if recipe.archive:
            keys |= {"each": [_as_key(recipe.archive.file)], "per": recipe.archive.per}
        if batch.priority and batch.submitter_id == self.submitter.pk:
            keys["priority"] = batch.priority
        columns = {key: field.source for key, field in NeedsKeys().fields.items()}
        for key, column in (columns | {"copies": "copies"}).items():
            if (value := getattr(batch, str(column))) != getattr(definition, str(column)):
                keys[key] = value
        keys["require"] = requirements.without(batch.requirement, definition.requirement)
        return {key: value for key, value in keys.items() if value not in _EMPTY}

    def _array(self) -> str:
        def span(start: int, stop: int, step: int) -> str:
            first = str(start).zfill(self.recipe.index_width)
            return first if stop == start + 1 else f"{first}-{stop - 1}" + f":{step}" * (step > 1)

        return ",".join(span(*numbers) for numbers in self.recipe.array)

    def changed_by(self, given: Mapping[str, Any]) -> Keys:
        """Its keys, replaced by those given. An empty value drops the earlier one."""
        replaced = {key for group in _ALTERNATIVES if group & given.keys() for key in group}
        kept = {key: value for key, value in self.keys().items() if key not in replaced}
        if not given.get("open", not any(map(given.get, [*SOURCES, "grid"]))):
            kept = {key: value for key, value in kept.items() if key not in OF_ROUNDS}
        if "each" in replaced:
            kept.pop("per", None)
        if given.get("app") == self.batch.version.app.name:
            kept["command"] = self.recipe.command
        keys = kept | dict(given) | {"params": self._params(kept, given)}
        return {key: None if value in _EMPTY else value for key, value in keys.items()}

    def _params(self, kept: Keys, given: Mapping[str, Any]) -> Any:
        """Merged by name, less those that the app has no more."""
        if not isinstance(changes := given.get("params") or {}, Mapping):
            return changes  # To be refused.
        params: Params = kept.get("params", {})
        apps = App.objects.open_to(self.submitter)
        name = (kept | dict(given)).get("app")
        if app := next((a for a in apps if a.name == name and not a.is_script), None):
            definition = app.version.definition
            words = [word for program in definition.programs for word in program.command]
            words += [*definition.outputs, *kept.get("outputs", [])]
            known = {*placeholders.names_in(words), *(param.name for param in definition.params)}
            known |= {COMMAND_LINE} if definition.takes_arguments else set()
            params = {key: value for key, value in params.items() if key in known}
        return params | dict(changes)

    def files(self) -> list[FileRef]:
        """Those that were sent for the batch as a whole, less any in ``without``."""
        sent = self.recipe.sent_files
        if not self.without:
            return sent
        return [file for file in sent if not self.leaves_out(*self._names_for(file))]

    def _names_for(self, file: FileRef) -> Iterator[str]:
        yield from labels(file.name)
        for folder in folders_of(file.name):
            yield from (folder, f"{folder}/")

    def leaves_out(self, *names: str) -> bool:
        matched = self.without.intersection(names)
        self.unmatched -= matched
        return bool(matched)

    def files_by_name_only(self) -> set[FileRef]:
        """Files that were there because a parameter named them, and go when none does."""
        named = self.recipe.named_files
        if not self.made_by_app:
            return set(named.values())
        values = (as_text(self.recipe.params.get(name, "")) for name in self.definition.file_params)
        return {named[value] for value in values if value in named}

    def lendable(self) -> dict[str, int]:
        """The sizes of the files that the new submission may name by their hashes."""
        archive = [self.recipe.archive.file] if self.recipe.archive else []
        return {file.sha256: file.size for file in [*self.recipe.sent_files, *archive]}

    def check_without(self) -> None:
        for name in sorted(self.unmatched):
            text = _("The earlier batch has no file “%(name)s” to leave out. Check the name.")
            raise Refusal("missing_file", text, field="without", name=name)
