"""What must hold for every job of a batch, whoever lists them: a table, a script or a hook."""

from collections.abc import Collection, Iterable

from batchyard.names import RESERVED_NAMES
from scheduler.apps.definition import Definition, TemplateFile
from scheduler.apps.params import Params, as_text
from scheduler.batches import placeholders
from scheduler.batches.recipes import INPUTS, Entry, Recipe
from scheduler.datasets.refs import check_clear_of
from scheduler.errors import FaultList, Refusal, TooLarge, located, suggestion
from scheduler.files.names import Layout, check_output, check_path
from scheduler.files.refs import FileRef
from scheduler.keys import value_fault
from scheduler.phrases import gettext as _
from scheduler.phrases import storable

MAX_FILES_PER_JOB = 10_000
MAX_JOB_NAME_BYTES = 240


class Rules:
    """With ``final`` off, a hook has yet to run, and may give the values that are lacking."""

    def __init__(
        self, definition: Definition, recipe: Recipe, *, final: bool, resumable: Iterable[str] = ()
    ) -> None:
        self.recipe = recipe
        self.declared = {param.name: param for param in definition.params}
        commands = [word for program in definition.programs for word in program.command]
        written = [*recipe.outputs, *resumable]
        self.placeholders = placeholders.names_in([*recipe.command, *commands, *written])
        self.named_files: set[str] = set()
        self.inherited: set[str] = set()
        """The batch's parameters that some job has no value of its own for."""
        self._file_params = definition.file_params
        self._final = final
        self._inputs = definition.templates.inputs if definition.templates else []
        self._varied_outputs = [o for o in written if placeholders.names_in([o])]
        self._shared = {file.name: file for file in recipe.sent_files}

        app_files = {file.name: file for program in definition.programs for file in program.files}
        self._layout = Layout(app_files.values()).with_files(recipe.sent_files)
        check_clear_of(recipe.datasets, [*app_files, *self._shared, *written])

    @property
    def wanted(self) -> list[str]:
        """The names that a table's headings could usefully have."""
        return list(dict.fromkeys([*self.placeholders, *self.declared]))

    @property
    def each_params(self) -> list[str]:
        """What names a job's file from “each”: ``input``, and a lone file parameter left open."""
        given = {*self.recipe.params, *dict(self.recipe.grid)}
        unfilled = [name for name in self._file_params if name not in given]
        return ["input", *(unfilled if len(unfilled) == 1 else [])]

    def check_columns(self, columns: Collection[str], advice: str = "") -> None:
        """Check that these names, with the batch's own, give every value that is needed.

        ``advice`` says where a value can come from, if not from a table, an array or “each”.
        """
        known = [*columns, *self.recipe.params, *dict(self.recipe.grid)]
        known += [INPUTS] if self.recipe.takes_results and INPUTS not in self.declared else []
        with FaultList() as faults:
            for name in self.wanted:
                if name in known:
                    continue
                if name in self.declared:
                    faults.add(no_value(name))
                elif self._final:
                    faults.add(_unknown_placeholder(name, self._hint(name, known, advice)))

    def _hint(self, name: str, known: Collection[str], advice: str) -> str:
        """No source of jobs is suggested to a batch that cannot have it."""
        sources = {
            "index": _("It comes from “array”, such as 1-100."),
            "input": _("It comes from “each”, which makes one job per file."),
            INPUTS: _("It comes from “from” or “gather”, which pass on a batch's outputs."),
        }
        if name in sources and not (advice or self.recipe.takes_results):
            return sources[name]
        return suggestion(name, known) or advice or _("Add a table that has it.")

    def clean(self, params: Params, own_files: Collection[str] = ()) -> Params:
        """Check the values' types. An empty one of a typed parameter leaves it to the batch."""
        cleaned = {}
        with FaultList() as faults:
            for name, value in params.items():
                try:
                    if fault := value_fault(name) or value_fault(value):
                        raise _bad_value(name, fault)
                    if name not in self.declared:
                        cleaned[name] = value
                    elif as_text(value).strip():
                        cleaned[name] = self.declared[name].clean(value)
                    if name in self._file_params and name in cleaned:
                        cleaned[name] = self._name_file(name, str(cleaned[name]), own_files)
                except Refusal as refusal:
                    faults.add(refusal)
        return cleaned

    def _name_file(self, param: str, name: str, own_files: Collection[str]) -> str:
        name = name.removeprefix("./")
        if name in self._shared:
            self.named_files.add(name)
        elif name not in own_files:
            text = _(
                "Parameter “%(param)s” names the file “%(name)s”, which was not sent. %(hint)s"
            )
            hint = suggestion(name, list(self._shared)[:1000])
            field = f"params.{param}"
            raise Refusal("missing_file", text, field=field, param=param, name=name, hint=hint)
        return name

    def check(self, entry: Entry) -> Entry:
        """Return the entry as it is to be stored."""
        _check_job_name(entry.name)
        params = self.clean(entry.params, [file.name for file in entry.files])
        if not params.keys() >= set(self.placeholders) | self.declared.keys():
            self.check_columns(params)
        entry = Entry(entry.name, params, entry.files)
        if self._inputs:
            entry = self._with_inputs(entry)
        self.check_files(entry.files)
        self._check_outputs(params)
        self.inherited |= self.recipe.params.keys() - params.keys()
        return entry

    def _with_inputs(self, entry: Entry) -> Entry:
        """A job needs each input of its app's template. A lone file is taken for a lone input."""
        names = {file.name for file in entry.files}
        lacking = [i for i in self._inputs if i.name not in names and i.name not in self._layout]
        if lacking and len(self._inputs) == len(entry.files) == 1:
            [file], [wanted] = entry.files, lacking
            naming = [k for k in ("input", *self._file_params) if entry.params.get(k) == file.name]
            params = entry.params | dict.fromkeys(naming, wanted.name)
            return Entry(entry.name, params, [as_input(file, wanted)])
        if self._final and (needed := [file.name for file in lacking if not file.optional]):
            text = _("The app opens a file called “%(name)s”. Send each job one under that name.")
            raise Refusal("missing_file", text, field="files", name=needed[0])
        return entry

    def _check_outputs(self, params: Params) -> None:
        for output in placeholders.fill(self._varied_outputs, self.recipe.params_of(params)):
            check_clear_of(self.recipe.datasets, [check_output(output)])

    def check_grid(self, first: Entry | None) -> None:
        """Check each value on its own, since there can be millions of combinations."""
        recipe = self.recipe
        with FaultList() as faults:
            for name, values in recipe.grid:
                try:
                    if name in recipe.columns or (name == "index" and recipe.array):
                        raise _given_twice(name)
                    for value in values:
                        self._check_outputs((first.params if first else {}) | {name: value})
                except Refusal as refusal:
                    faults.add(located(refusal, f"grid.{name}", "grid"))

    def check_files(self, own: Collection[FileRef]) -> None:
        if len(own) > MAX_FILES_PER_JOB:
            raise _too_many_files()
        if own:
            self._layout.with_files(own)
            check_clear_of(self.recipe.datasets, (file.name for file in own))

    def set_aside_named_files(self) -> None:
        """A file that a parameter names goes only to the jobs in which it is named."""
        recipe = self.recipe
        recipe.named_files |= {f.name: f for f in recipe.files if f.name in self.named_files}
        recipe.files = [file for file in recipe.files if file.name not in self.named_files]
        if len(recipe.files) > MAX_FILES_PER_JOB:
            raise _too_many_files()

    def share(self, files: Iterable[FileRef]) -> None:
        """Add files for every job."""
        files = list(files)
        check_clear_of(self.recipe.datasets, (file.name for file in files))
        self._layout = self._layout.with_files(files)
        self.recipe.files += files


def as_input(file: FileRef, wanted: TemplateFile) -> FileRef:
    return FileRef(wanted.name, file.sha256, file.size, file.executable or wanted.executable)


def _check_job_name(name: str) -> None:
    limit = MAX_JOB_NAME_BYTES
    if "/" in check_path(name) or name.lower() in RESERVED_NAMES or len(name.encode()) > limit:
        text = _(
            "“%(name)s” cannot name a job, which becomes a folder beside %(reserved)s. "
            "Use another name, with no “/” and at most %(limit)d bytes."
        )
        raise Refusal("bad_name", text, name=name, reserved=", ".join(RESERVED_NAMES), limit=limit)


def no_value(name: str) -> Refusal:
    text = _("Parameter “%(param)s” has no value. Give it one, for the batch or for each job.")
    return Refusal("bad_param", text, field=f"params.{name}", param=name)


def makes_own_jobs(field: str = "") -> Refusal:
    text = _(
        "This app makes its own jobs, so it takes no “table”, “each”, “array” or “jobs”. "
        "Give its input as a parameter."
    )
    return Refusal("invalid", text, field=field)


def _given_twice(name: str) -> Refusal:
    text = _("Each job has its own “%(param)s” already. Rename one of the two, or remove it.")
    return Refusal("bad_param", text, param=name)


def _bad_value(name: str, fault: str) -> Refusal:
    text = _("Parameter “%(param)s”: %(problem)s")
    return Refusal("bad_param", text, param=storable(name, 200), problem=fault)


def _unknown_placeholder(name: str, hint: str) -> Refusal:
    text = _(
        "The placeholder {%(name)s} names no column or parameter. %(hint)s "
        "If you mean a brace itself, write {{."
    )
    return Refusal("unknown_placeholder", text, field="command", name=name, hint=hint)


def _too_many_files() -> Refusal:
    text = _("A job can have at most %(limit)d files. Pack them into an archive that it opens.")
    return TooLarge("too_large", text, field="files", limit=MAX_FILES_PER_JOB)
