"""A batch as a recipe: job number N can be worked out without the jobs before it.

The jobs are every entry (listed, or counted by an array) with every point of the grid.
"""

import math
from collections.abc import Iterable

from msgspec import Struct

from scheduler.apps.definition import Program, Templates
from scheduler.apps.params import Params, Value, as_text
from scheduler.batches import placeholders
from scheduler.datasets.refs import DatasetRef
from scheduler.files.refs import FileRef
from scheduler.formats import command_lines
from scheduler.pipelines.graph import Graph, Stage

PAGE = 250
"""Listed entries in a stored page. Stored batches depend on this number."""

COMMAND_LINE = "command_line"
"""The parameter that holds a job's further arguments, where its app takes any."""
INPUTS = "inputs"
"""In a step's command, the files that a job has from the earlier batch."""
STAGE = "stage"
"""The parameter that names the stage of a pipeline which a job is, or is a part of."""


class Entry(Struct, array_like=True):
    """What is particular to a job."""

    name: str
    params: Params = {}
    files: list[FileRef] = []


class Archive(Struct):
    """An archive that has yet to be unpacked into entries."""

    file: FileRef
    per: str


class Bounds(Struct, frozen=True):
    """Each job's size and time, as BOINC states them. A zero was not given."""

    fpops_estimate: float = 0
    fpops_bound: float = 0
    disk_bytes: int = 0
    delay_seconds: int = 0

    def under(self, templates: Templates | None) -> "Bounds":
        """As in BOINC, what an app's template says comes first."""
        names = self.__struct_fields__
        return Bounds(*(getattr(templates, name, 0) or getattr(self, name) for name in names))


class Recipe(Struct):
    command: list[str] = []  # The submitter's own. Otherwise it is the app's.
    outputs: list[str] = []
    params: Params = {}
    files: list[FileRef] = []  # For every job.
    named_files: dict[str, FileRef] = {}  # For the jobs in which one of file_params names them.
    file_params: list[str] = []
    columns: list[str] = []  # The parameters that vary, in the submitter's order.
    listed: int = 0
    array: list[tuple[int, int, int]] = []  # The arguments of ranges.
    grid: list[tuple[str, list[Value]]] = []
    archive: Archive | None = None
    index_width: int = 0  # The digits that an array's numbers are padded to, as in 001-100.
    takes_arguments: bool = False
    takes_results: bool = False  # Its jobs are made from an earlier batch's.
    optional_outputs: list[str] = []
    max_output_bytes: int = 0  # Of all a job's outputs, if a template limits each.
    bounds: Bounds = Bounds()
    datasets: list[DatasetRef] = []
    graph: Graph | None = None  # A pipeline's. Its stages have the commands and the outputs.
    # For submitting it again. A stored recipe may lack these.
    listed_by: str = ""  # "table", "each", "jobs", or "app" for its prepare_batch.
    listed_from: str = ""  # The name of the table or the archive.
    full_columns: list[str] = []  # The columns that every listed job has a value for.

    @property
    def has_entries(self) -> bool:
        return bool(self.listed or self.array or self.archive)

    @property
    def sent_files(self) -> list[FileRef]:
        return [*self.files, *self.named_files.values()]

    @property
    def points(self) -> int:
        return math.prod(len(values) for _, values in self.grid)

    @property
    def entries(self) -> int:
        return self.listed or sum(len(range(*span)) for span in self.array) or 1

    @property
    def total(self) -> int:
        return self.entries * self.points

    def counted_entry(self, position: int) -> Entry:
        """The entry at a position, in a recipe that lists none."""
        for numbers in (range(*span) for span in self.array):
            if position < len(numbers):
                name = str(numbers[position]).zfill(self.index_width)
                return Entry(name, {"index": name if self.index_width else numbers[position]})
            position -= len(numbers)
        return Entry("1")

    def counted_position(self, name: str) -> int | None:
        """The reverse of `counted_entry`."""
        position = 0
        for numbers in (range(*span) for span in self.array):
            if name.isdecimal() and len(name) < 20 and int(name) in numbers:
                return position + numbers.index(int(name))
            position += len(numbers)
        return None if self.array else 0

    def at_point(self, entry: Entry, point: int) -> Entry:
        """The job for an entry at a point of the grid. The last key varies fastest."""
        if not self.grid:
            return entry
        name = f"{entry.name}-{point + 1}" if self.has_entries else str(point + 1)
        values = {}
        for key, choices in reversed(self.grid):
            point, choice = divmod(point, len(choices))
            values[key] = choices[choice]
        return Entry(name, entry.params | dict(reversed(values.items())), entry.files)

    def params_of(self, own: Params) -> Params:
        return self.params | own

    def stage_of(self, own: Params) -> Stage | None:
        stages = self.graph.stages if self.graph else []
        return next((stage for stage in stages if stage.name == own.get(STAGE)), None)

    def command_of(self, own: Params, program: Program, own_files: Iterable[FileRef]) -> list[str]:
        params, words = self.params_of(own), (self.stage_of(own) or self).command or program.command
        if self.takes_results and INPUTS not in params:
            words = placeholders.spread(words, INPUTS, [file.name for file in own_files])
        command = placeholders.fill(words, params)
        if self.takes_arguments:
            command += command_lines.split(as_text(params.get(COMMAND_LINE, "")))
        return command

    def outputs_of(self, own: Params) -> list[str]:
        return placeholders.fill((self.stage_of(own) or self).outputs, self.params_of(own))

    def output_limit(self, sites: int) -> int:
        return min(self.max_output_bytes or sites, sites)

    def files_of(self, own: Params, own_files: Iterable[FileRef]) -> list[FileRef]:
        """The submitter's files that a job gets."""
        params = self.params_of(own)
        names = [as_text(params[key]) for key in self.file_params if key in params]
        named = [self.named_files[name] for name in names if name in self.named_files]
        return list({file.name: file for file in [*self.files, *named, *own_files]}.values())
