"""What is particular to submitting a pipeline: its graph beside the rest of its batch."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from batchyard.names import matches
from batchyard.wire import Framing
from scheduler.apps.definition import Definition
from scheduler.batches import limits, placeholders, preview_warnings, scripts
from scheduler.batches.recipes import STAGE, Entry, Recipe
from scheduler.batches.rules import Rules
from scheduler.batches.spec import SOURCES
from scheduler.errors import FaultList, Refusal, located
from scheduler.files.names import check_output
from scheduler.hosts import vetting
from scheduler.phrases import gettext as _
from scheduler.pipelines import checking
from scheduler.pipelines.graph import Graph, Stage
from scheduler.site.models import SiteSettings

_OF_EACH_STAGE = ("command", "outputs")
_OF_OTHER_BATCHES = ("app", *SOURCES, "grid", "open", "trial", "vm", "warm", "resumable", "copies")


def graph_in(spec: Mapping[str, Any]) -> Graph | None:
    """That of a submission, if it is a pipeline."""
    if "stages" not in spec:
        for key in (key for key in ("edges", "save_every") if key in spec):
            text = _("“%(key)s” is for a pipeline. Give its “stages” too, or leave it out.")
            raise Refusal("invalid", text, field=key, key=key)
        return None
    with FaultList() as faults:
        for key in filter(spec.get, _OF_EACH_STAGE):
            text = _("In a pipeline, “%(key)s” belongs to a stage. Move it below [stages.NAME].")
            faults.add(Refusal("misplaced_key", text, field=key, key=key))
        for key in filter(spec.get, _OF_OTHER_BATCHES):
            text = _("A pipeline's jobs are its stages, and it takes no “%(key)s”. Leave that out.")
            faults.add(Refusal("invalid", text, field=key, key=key))
        if STAGE in spec.get("params", {}):
            text = _("In a pipeline, {stage} is each stage's name. Rename the parameter “stage”.")
            faults.add(Refusal("bad_param", text, field=f"params.{STAGE}"))
        return checking.graph_of(spec)


def wanted(graph: Graph) -> list[str]:
    """The parameters that its stages use."""
    return placeholders.names_in(w for s in graph.stages for w in (*s.command, *s.outputs))


def entries(graph: Graph) -> list[Entry]:
    return [Entry(stage.name, {STAGE: stage.name}) for stage in graph.stages]


def outline(graph: Graph, commands: list[list[str]], hosts: list[str]) -> list[dict[str, Any]]:
    """For a preview. ``hosts`` is empty if no placement can be foreseen."""
    names = [stage.name for stage in graph.stages]
    return [
        {
            "name": name,
            "command": commands[number],
            "host": hosts[number] if hosts else None,
            "feeds": list(
                dict.fromkeys(names[e.target] for e in graph.edges if e.source == number)
            ),
        }
        for number, name in enumerate(names)
    ]


def check(
    graph: Graph,
    recipe: Recipe,
    definition: Definition,
    find: Callable[[str], scripts.Readable | None],
) -> None:
    """Each stage must be a job that could be submitted alone, with room for its pipes."""
    site = SiteSettings.load().rules
    inputs = {file.name.partition("/")[0] for file in recipe.files}
    inputs |= {dataset.name for dataset in recipe.datasets}
    with FaultList() as faults:
        for number, (stage, entry) in enumerate(zip(graph.stages, entries(graph), strict=True)):
            try:
                _check_job(stage, entry, recipe, definition)
                limits.check_time(stage.needs.get("time_limit_seconds", 0), site)
                scripts.check_line_ends(stage.command, recipe.files, find)
                for pipes in checking.pipes_of(graph, number):
                    _check_clear(pipes, inputs, recipe.outputs_of(entry.params))
            except Refusal as refusal:
                faults.add(located(refusal, _place(stage), f"stages.{stage.name}"))


def _place(stage: Stage) -> str:
    return _("Stage “%(stage)s”") % {"stage": stage.name}


def _check_job(stage: Stage, entry: Entry, recipe: Recipe, definition: Definition) -> None:
    outputs = [check_output(output) for output in stage.outputs]
    alone = Recipe(stage.command, outputs, recipe.params, datasets=recipe.datasets)
    rules = Rules(definition, alone, final=True)
    rules.check_columns(entry.params, _("Give it a value under [params]."))
    rules.check(entry)


def _check_clear(pipes: set[str], inputs: set[str], outputs: list[str]) -> None:
    for pipe in sorted(pipes):
        if pipe in inputs:
            text = _("The pipe “%(pipe)s” has the name of a file or a dataset. Rename the pipe.")
            raise Refusal("duplicate_name", text, pipe=pipe)
        if output := next((o for o in outputs if matches(pipe, o.partition("/")[0])), None):
            text = _("The pipe “%(pipe)s” clashes with the output “%(output)s”. Rename one.")
            raise Refusal("duplicate_name", text, pipe=pipe, output=output)


def warnings(graph: Graph, recipe: Recipe) -> Iterator[str]:
    """Signs that it will not do what was meant."""
    files = [file.name for file in recipe.files]
    feeding = {graph.stages[edge.source].name for edge in graph.edges}
    for stage in graph.stages:
        signs = preview_warnings.about_command(stage.command, files)
        signs += vetting.warnings(stage.requirement)
        if stage.name not in feeding and (stage.deals or stage.framing != Framing.LINES):
            signs.append(_("“items” and “deal” are about what it writes, and no edge takes that."))
        for sign in signs:
            yield _("%(place)s: %(fault)s") % {"place": _place(stage), "fault": sign}
    names = [stage.name for stage in graph.stages]
    first, *others = checking.groups(
        names, ((names[e.source], names[e.target]) for e in graph.edges)
    )
    if others:
        text = _("No edges lead between “%(stage)s” and “%(other)s”. Is one missing?")
        yield text % {"stage": first[-1], "other": others[0][0]}
    if joining := checking.joining_stage(graph):
        text = _(
            "“%(stage)s” reads separate streams that begin apart, so nothing is saved "
            "before the end. After a fault the pipeline starts from its first item."
        )
        yield text % {"stage": joining.name}
