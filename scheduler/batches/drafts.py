"""A submission, checked in full before anything is stored."""

from contextlib import ExitStack
from typing import Any

from scheduler import phrases
from scheduler.apps.definition import Templates
from scheduler.apps.models import SCRIPT, App
from scheduler.apps.params import Params, Value
from scheduler.batches import again, misplaced, needs, preview_warnings, relisting, scripts, sources
from scheduler.batches.listing import SAMPLE, Listing
from scheduler.batches.models import Batch
from scheduler.batches.recipes import COMMAND_LINE, STAGE, Archive, Bounds, Entry, Recipe
from scheduler.batches.rules import Rules, as_input, makes_own_jobs, no_value
from scheduler.batches.spec import SOURCES, Array, Submission, has_own_command
from scheduler.batches.supply import Supply, missing_file
from scheduler.datasets import using
from scheduler.environments import choosing
from scheduler.errors import FaultList, Forbidden, Refusal, TooLarge, suggestion
from scheduler.files.intake import Intake
from scheduler.files.names import check_output
from scheduler.files.refs import FileRef
from scheduler.formats import archives
from scheduler.hosts import holders, vetting
from scheduler.phrases import gettext as _
from scheduler.pipelines import drafting as pipelines
from scheduler.regulation import forecasting
from scheduler.rounds import opening
from scheduler.site.models import SiteSettings
from scheduler.steps import drafting
from scheduler.submitters import accounts
from scheduler.submitters.models import Submitter

MAX_JOBS = 100_000_000
QUICK_TAR_BYTES = 1_000_000
"""A larger tar has no index to read, so it is first opened when the batch is prepared."""


def check_total(jobs: int) -> None:
    if jobs > MAX_JOBS:
        text = _("A batch can have at most %(most)s jobs. Let each job do more, or split it.")
        raise TooLarge("too_large", text, most=phrases.number(MAX_JOBS))


def _app_for(submitter: Submitter, spec: dict[str, Any]) -> App:
    accounts.require_approved(submitter)
    name = spec.get("app", SCRIPT)
    if has_own_command(spec) != (name == SCRIPT):
        raise Refusal("invalid", _("Give either an app or a command to run."), field="command")
    return open_app(submitter, name)


def open_app(submitter: Submitter, name: str) -> App:
    """An app that the submitter may use, or a refusal that says why not."""
    if name == SCRIPT and not submitter.may_run_scripts:
        text = _("Your account may not run its own commands. Use an app, or ask an admin.")
        raise Forbidden("scripts_not_allowed", text, field="command")
    apps = App.objects.open_to(submitter)
    if app := apps.filter(name=name).first():
        return app
    text = _("There is no app “%(name)s” that you can use. %(hint)s")
    hint = suggestion(name, apps.values_list("name", flat=True))
    raise Refusal("unknown_app", text, field="app", name=name, hint=hint)


class Draft(ExitStack):
    """Call `check` inside a ``with`` block. `new_batch` then gives the batch to save."""

    def __init__(self, intake: Intake, data: Any, bounds: Bounds | None = None) -> None:
        super().__init__()
        self._earlier = earlier = again.named_in(data, intake.submitter)
        keeps_jobs = bool(earlier and earlier.lists_jobs and not data.keys() & SOURCES)
        data = earlier.changed_by(data) if earlier else data
        misplaced.check_unread(data)
        self._spec = spec = Submission.read(data)
        self.graph = graph = pipelines.graph_in(spec)
        self.app = _app_for(intake.submitter, spec)
        self.definition = self.app.version.definition
        self._needs = needs.chosen(self.definition, spec)
        needs.check_allowed(self.definition, spec, SiteSettings.load().rules)
        opening.check(spec, self.definition)
        self.is_open = spec.get("open", False)
        self.step = step = drafting.named_in(spec, intake.submitter)
        self._taking = step if step and step.takes_results else None
        self._source = next((key for key in SOURCES if key in spec), "")
        if self.definition.makes_jobs and self._source:
            raise makes_own_jobs(self._source)
        if keeps_jobs and not self.definition.makes_jobs and not self.is_open:
            self._source = "again"
        self.supply = Supply(intake, spec, earlier)
        given = list(dict.fromkeys(map(self.supply.ref, spec.get("files", []))))
        templates = self.definition.templates or Templates()
        only_file = self._source in ("", "array", "table") and not self.definition.file_params
        if only_file and len(given) == len(templates.inputs) == 1:
            given = [as_input(given[0], templates.inputs[0])]
        names = {file.name for file in given}
        self._kept = [file for file in earlier.files() if file.name not in names] if earlier else []
        self.unpacked_bytes = 0
        self._software = choosing.Choice(self.definition, spec)
        array = spec.get("array", Array([]))
        outputs = [*self.definition.outputs, *map(check_output, spec.get("outputs", []))]
        limits = [file.max_bytes for file in templates.outputs if file.max_bytes]
        used_before = earlier.recipe.datasets if earlier else []
        self.recipe = Recipe(
            command=spec.get("command", []),
            outputs=outputs,
            files=[*self._kept, *given],
            datasets=using.chosen(
                intake.submitter, spec.get("datasets", []), self._needs["reach"], used_before
            ),
            graph=graph,
            columns=[STAGE] if graph else [],
            file_params=self.definition.file_params,
            array=array.spans,
            index_width=array.width,
            takes_arguments=self.definition.takes_arguments,
            takes_results=bool(self._taking),
            optional_outputs=[file.name for file in templates.outputs if file.optional],
            max_output_bytes=sum(limits) if len(limits) == len(outputs) else 0,
            bounds=(bounds or (earlier.recipe.bounds if earlier else Bounds())).under(templates),
        )
        if self.is_open:
            opening.allow_maps(self.recipe, self.definition)
        hooks = self.definition.hooks
        self._hook_lists = "prepare_batch" in hooks and not self._source
        self.recipe.listed_by = "app" if self._hook_lists else self._source
        final = "prepare_job" not in hooks and not self._hook_lists
        resumable = self._needs["resumable"]
        self._rules = Rules(self.definition, self.recipe, final=final, resumable=resumable)
        self.listing = self.enter_context(Listing(self._rules))

    def check(self) -> None:
        used = pipelines.wanted(self.graph) if self.graph else self._rules.wanted
        misplaced.check_unused(self._spec, used)
        given = self._spec.get("params", {})
        shared_params = self._taking.shared_params(self._rules) if self._taking else given
        self._set_params(shared_params, self._spec.get("grid", {}))
        if not self.is_open:
            self._list_jobs()
        if self._earlier:
            self._reuse_files(self._earlier)
        if not self.recipe.archive:
            self.listing.complete()
        check_total(self.recipe.total)
        if self.app.is_script:
            shared = [file.name for file in self.recipe.files]
            needs.check_image(self._needs["image"], self._needs["vm"], shared)
        self._software.check(self.recipe.files, self.supply.find)
        scripts.check_line_ends(self.recipe.command, self.recipe.files, self.supply.find)
        if self.graph:
            pipelines.check(self.graph, self.recipe, self.definition, self.supply.find)

    def _set_params(self, given: Params, grid: dict[str, list[Value]]) -> None:
        rules, recipe = self._rules, self.recipe
        known = [*rules.wanted, *[COMMAND_LINE] * recipe.takes_arguments]
        with FaultList() as faults:
            for name in [*given, *grid]:
                if not self.app.is_script and name not in known:
                    text = _("The app has no parameter “%(name)s”. %(hint)s")
                    hint = suggestion(name, rules.declared)
                    faults.add(Refusal("unknown_key", text, field="params", name=name, hint=hint))
            left_out = {p.name: p.default for p in self.definition.params if not p.required}
            recipe.params = {k: "" if v is None else v for k, v in left_out.items()}
            recipe.params |= rules.clean(self._with_lone_file(given))
            recipe.grid = [(name, self._grid_values(name, grid[name])) for name in grid]

    def _grid_values(self, name: str, values: list[Value]) -> list[Value]:
        """An empty value stands for the batch's own, as in a table."""
        cleaned = [self.recipe.params_of(self._rules.clean({name: value})) for value in values]
        if not all(name in params for params in cleaned):
            raise no_value(name)
        return [params[name] for params in cleaned]

    def _with_lone_file(self, given: Params) -> Params:
        """One file and one file parameter belong together, unless jobs name their own."""
        params, files = self.definition.file_params, self.recipe.files
        varied = self._source not in ("", "array") or "grid" in self._spec
        if len(params) == len(files) == 1 and not varied:
            return {params[0]: files[0].name} | given
        return given

    def _list_jobs(self) -> None:
        spec = self._spec
        if self._earlier and self._source == "again":
            self._list_again(self._earlier)
        elif self._taking:
            self._taking.check_jobs(self.definition, self._rules, self.supply)
        elif "table" in spec:
            self._list_table(self.supply.ref(spec["table"]))
        elif "each" in spec:
            self._list_each(spec["each"], spec.get("per", "file"))
        elif "jobs" in spec:
            # What no job gives is one fault, and not one for each job.
            self._rules.check_columns(
                {key for job in spec["jobs"] for key in job.get("params", {})}
            )
            sources.list_jobs(self.listing, spec["jobs"], self.supply.ref)
        else:  # Numbers rise, so the first and the last are the ones that can be out of range.
            for position in (0, self.recipe.entries - 1):
                self._rules.check(self.recipe.counted_entry(position))

    def _list_again(self, earlier: again.Earlier) -> None:
        for key in self._spec.keys() & {"per", "unpack", "encoding"}:
            text = _("“%(key)s” cannot change jobs that are listed already. Send their files too.")
            raise Refusal("invalid", text, field=key, key=key)
        self.recipe.listed_by = earlier.recipe.listed_by or "jobs"
        self.recipe.listed_from = earlier.recipe.listed_from
        self.supply.reuse(relisting.list_again(self.listing, earlier, self.definition))

    def _reuse_files(self, earlier: again.Earlier) -> None:
        """A file that a parameter named, and none names now, must not fall to every job."""
        earlier.check_without()
        named = self._rules.named_files
        idle = {
            f for f in earlier.files_by_name_only().intersection(self._kept) if f.name not in named
        }
        self.recipe.files = [file for file in self.recipe.files if file not in idle]
        self.supply.reuse(file for file in self._kept if file not in idle)

    def _list_table(self, table: FileRef) -> None:
        self.recipe.listed_from = table.name
        if not (content := self.supply.find(table.sha256)):
            raise missing_file(table.name)
        try:
            with content.open() as file:
                sources.list_table(self.listing, file, table.name, self._spec.get("encoding", ""))
        except Refusal as refusal:
            raise refusal.about("table") from None

    def _list_each(self, given: list[dict[str, Any]], per: str) -> None:
        files = [self.supply.ref(file) for file in given]
        lone = len(given) == 1 and "input" not in given[0]
        if lone and archives.is_archive(files[0].name) and self._spec.get("unpack", True):
            self.recipe.archive, self.recipe.listed_from = Archive(files[0], per), files[0].name
            self._look_into(files[0], per)
        else:
            inputs = {f.name: g["input"] for f, g in zip(files, given, strict=True) if "input" in g}
            sources.list_each(self.listing, files, per, inputs)

    def _look_into(self, archive: FileRef, per: str) -> None:
        """Check the jobs that an archive will make, where that is quick."""
        self._rules.check_columns(self._rules.each_params)
        quick = archive.name.lower().endswith(".zip") or archive.size <= QUICK_TAR_BYTES
        if not quick or not (content := self.supply.find(archive.sha256)):
            return
        with content.open() as file:
            members = archives.list_members(file, name=archive.name)
        self.unpacked_bytes = sum(member.size for member in members)
        shared = list(self.recipe.files)
        sources.list_each(self.listing, [FileRef(m.name, "", m.size) for m in members], per)
        self.recipe.files = shared  # The members have no hashes yet.

    def warnings(self) -> list[str]:
        same_app = self._earlier and self._earlier.batch.app_id == self.app.pk
        newer = self._earlier.newer_version() if self._earlier and same_app else ""
        warnings = preview_warnings.about(self._spec, self.definition, self._rules)
        warnings += self._taking.warnings(self._rules) if self._taking else []
        warnings += pipelines.warnings(self.graph, self.recipe) if self.graph else []
        warnings += vetting.warnings(self._needs["requirement"]) + self._software.warnings
        warnings += using.newer_versions(self.recipe.datasets) if self._earlier else []
        return [newer, *warnings] if newer else warnings

    @property
    def needs_preparing(self) -> bool:
        return bool(self.recipe.archive) or "prepare_batch" in self.definition.hooks

    @property
    def total(self) -> int | None:
        """The number of jobs, if it is known before the batch is prepared."""
        if self.is_open:
            return 0
        if self.graph:
            return len(self.graph.stages)
        if self._taking:
            return self._taking.total
        if self.recipe.archive:
            return self.listing.count * self.recipe.points or None
        return None if self._hook_lists else self.recipe.total

    def first_jobs(self) -> list[Entry]:
        if self._taking:
            return self._taking.first_jobs
        if self.graph:
            return pipelines.entries(self.graph)
        recipe = self.recipe
        positions = (divmod(i, recipe.points) for i in range(min(self.total or 0, SAMPLE)))
        entry = self.listing.sample.__getitem__ if self.listing.sample else recipe.counted_entry
        return [recipe.at_point(entry(position), point) for position, point in positions]

    def new_batch(self) -> Batch:
        spec, definition = self._spec, self.definition
        batch = Batch(
            app=self.app,
            priority=spec.get("priority", 0),
            trial=spec.get("trial", 0),
            copies=definition.copies and spec.get("copies", True),
            submitter=self.supply.submitter,
            version=self.app.version,
            name=spec.get("name") or self._default_name(),
            own_command=self.app.is_script,
            platforms=definition.targets,
            hooks_jobs="prepare_job" in definition.hooks,
            checked=definition.quorum > 1 or "validate" in definition.hooks,
            quorum=definition.quorum,
            total=0 if self.needs_preparing or self.is_open else self.recipe.total,
            **(opening.columns(spec) if self.is_open else {}),
            **self._needs,
        )
        self._software.give_to(batch, self._earlier.batch if self._earlier else None)
        if self._taking:
            batch.total, batch.grows = 0, True
        if self.graph:
            batch.total, batch.copies = 0, False
        batch.wants += using.wants(self.recipe.datasets)
        batch.wants += holders.big_inputs([*self.recipe.files, *definition.common_files])
        batch.expected_seconds = forecasting.expected_seconds(batch)
        return batch

    def _default_name(self) -> str:
        """The script's name, else the program's or the app's, or a pipeline's ends."""
        if self.graph:
            return f"{self.graph.stages[0].name}-{self.graph.stages[-1].name}"
        command = [word.removeprefix("./") for word in self.recipe.command]
        names = {file.name for file in self.recipe.files}
        words = [word for word in command if word in names] or command or [self.app.name]
        return words[0][:200]
