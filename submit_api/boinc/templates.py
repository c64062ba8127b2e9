"""An app's templates as scripts see them, whether it was installed with any or not."""

from pathlib import Path

from django.utils.translation import gettext as _
from lxml import etree
from msgspec.structs import replace

from scheduler.apps import templates as importing
from scheduler.apps.definition import Definition, TemplateFile, Templates
from scheduler.batches import placeholders
from scheduler.errors import Refusal
from scheduler.formats import xml
from scheduler.formats.xml import Markup, tag
from submit_api.boinc import outputs


def of(definition: Definition, patterns: list[str] | None = None) -> Templates:
    """File parameters stand in for inputs. ``patterns`` are a job's outputs, if not the app's."""
    own = definition.templates or Templates()
    declared = {file.name: file for file in own.outputs}
    names = outputs.plain(patterns or placeholders.fill(definition.outputs, {}))
    return replace(
        own,
        inputs=own.inputs or [TemplateFile(name, copy=True) for name in definition.file_params],
        outputs=[declared.get(name) or TemplateFile(name, copy=True) for name in names],
    )


def written(definition: Definition, templates: Templates) -> Markup:
    return tag("templates", _input_template(definition, templates), _output_template(templates))


def _input_template(definition: Definition, templates: Templates) -> Markup:
    files = list(enumerate(templates.inputs))
    infos = (tag("file_info", number=n, sticky=f.sticky, executable=f.executable) for n, f in files)
    workunit = tag(
        "workunit",
        *(_reference(file, file_number=number) for number, file in files),
        rsc_fpops_est=templates.fpops_estimate or None,
        rsc_fpops_bound=templates.fpops_bound or None,
        rsc_memory_bound=definition.memory_bytes or None,
        rsc_disk_bound=templates.disk_bytes or None,
        delay_bound=templates.delay_seconds or None,
        min_quorum=definition.quorum,
    )
    return tag("input_template", *infos, workunit)


def _output_template(templates: Templates) -> Markup:
    files = {Markup(f"<OUTFILE_{n}/>"): file for n, file in enumerate(templates.outputs)}
    url = Markup("<UPLOAD_URL/>")
    infos = (
        tag("file_info", name=name, max_nbytes=file.max_bytes or None, url=url)
        for name, file in files.items()
    )
    result = tag("result", *(_reference(file, file_name=name) for name, file in files.items()))
    return tag("output_template", *infos, result)


def _reference(file: TemplateFile, **link: object) -> Markup:
    flags = {"copy_file": file.copy, "optional": file.optional, "no_validate": not file.validated}
    return tag("file_ref", **link, open_name=file.name, **flags)


def require_same(definition: Definition, given: list[xml.Element], scratch: Path) -> None:
    """Refuse jobs' own templates, unless they say nothing that the app's do not."""
    documents = {etree.tostring(each, with_tail=False): str(each.tag) for each in given}
    for document, kind in documents.items():
        (path := scratch / kind).write_bytes(document)
        is_input = kind == "input_template"
        imported = importing.read(path, None) if is_input else importing.read(None, path)
        if not _agrees(definition, imported, is_input):
            raise differs(kind)


def _agrees(definition: Definition, imported: importing.Imported, is_input: bool) -> bool:
    own, given = of(definition), imported.templates
    if not is_input:
        return given.outputs == own.outputs
    settings = ("arguments", "fpops_estimate", "fpops_bound", "disk_bytes", "delay_seconds")
    pairs = [(getattr(given, name), getattr(own, name)) for name in settings]
    pairs += [
        (imported.memory_bytes, definition.memory_bytes),
        (imported.quorum, definition.quorum),
    ]
    shipped = {file.name for program in definition.programs for file in program.files}
    same_files = given.inputs == own.inputs and imported.fixed.keys() <= shipped
    return same_files and all(theirs == ours for theirs, ours in pairs if theirs)


def differs(name: str) -> Refusal:
    text = _(
        "<%(tag)s> differs from the app's. "
        "Ask an admin to install a separate app with this template."
    )
    return Refusal("not_supported", text, tag=name)
