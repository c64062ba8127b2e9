"""Importing BOINC's input and output templates, with or without their root elements."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from django.utils.translation import gettext as _

from scheduler.apps.definition import TemplateFile, Templates
from scheduler.errors import Refusal, located
from scheduler.files.names import check_path
from scheduler.formats import command_lines, xml

MAX_BYTES = 1_000_000

_DECLARATION = re.compile(rb"\A(\xef\xbb\xbf)?\s*(<\?xml[^>]*\?>)?")


@dataclass
class Imported:
    templates: Templates = field(default_factory=Templates)
    fixed: dict[str, str] = field(default_factory=dict)  # By open name, the app's file for it.
    memory_bytes: int = 0
    quorum: int = 0


def read(inputs: Path | None, outputs: Path | None) -> Imported:
    imported = Imported()
    if inputs:
        with _opened(inputs, "input_template", "workunit") as (infos, workunit):
            _read_inputs(infos, workunit, imported)
    if outputs:
        with _opened(outputs, "output_template", "result") as (infos, result):
            imported.templates.outputs = _outputs(infos, result)
    return imported


@contextmanager
def _opened(path: Path, root: str, body: str) -> Iterator[tuple[list[xml.Element], xml.Element]]:
    """A template's ``file_info`` elements and its body. A refusal names the file."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise Refusal("bad_template", _("This is too large for a template. Check its name."))
        # An old template has several elements at its top.
        template = xml.parse(_DECLARATION.sub(rb"\2<all>", path.read_bytes()) + b"</all>")
        template = next(template.iterfind(root), template)
        if (found := template.find(body)) is None:
            text = _("It has no <%(tag)s>, so it cannot be the %(key)s. Check its name.")
            raise Refusal("bad_template", text, tag=body, key=root)
        infos, count = template.findall("file_info"), len(found.findall("file_ref"))
        if len(infos) != count:
            raise Refusal("bad_template", _("Give each <file_info> one <file_ref>."))
        yield infos, found
    except Refusal as refusal:
        raise located(refusal, path.name) from None


def _read_inputs(infos: list[xml.Element], workunit: xml.Element, imported: Imported) -> None:
    templates = imported.templates
    for info, file in zip(infos, _files(infos, workunit.findall("file_ref")), strict=True):
        _refuse(info, "url")
        if physical_name := xml.text_of(info, "physical_name"):
            imported.fixed[file.name] = physical_name
        else:
            templates.inputs.append(file)
    templates.arguments = command_lines.split(xml.text_of(workunit, "command_line"))
    templates.fpops_estimate = _amount(workunit, "rsc_fpops_est")
    templates.fpops_bound = _amount(workunit, "rsc_fpops_bound")
    templates.disk_bytes = _bytes(workunit, "rsc_disk_bound")
    templates.delay_seconds = int(_amount(workunit, "delay_bound"))
    imported.memory_bytes = _bytes(workunit, "rsc_memory_bound")
    imported.quorum = int(_amount(workunit, "min_quorum"))


def _outputs(infos: list[xml.Element], result: xml.Element) -> list[TemplateFile]:
    """Unlike an input's, an output's ``file_ref`` names its ``file_info``."""
    by_name = {_spelled(info.find("name")): info for info in infos}
    references = result.findall("file_ref")
    names = [_spelled(reference.find("file_name")) for reference in references]
    if sorted(names) != sorted(by_name):
        raise Refusal("bad_template", _("Give each <file_info> one <file_ref>."))
    for info in infos:
        _refuse(info, "gzip_when_done")
    return _files([by_name[name] for name in names], references)


def _files(infos: list[xml.Element], references: list[xml.Element]) -> list[TemplateFile]:
    files = [
        TemplateFile(
            name=xml.text_of(reference, "open_name"),
            copy=xml.flag_of(reference, "copy_file"),
            sticky=xml.flag_of(info, "sticky"),
            executable=xml.flag_of(info, "executable"),
            optional=xml.flag_of(reference, "optional"),
            validated=not xml.flag_of(reference, "no_validate"),
            max_bytes=_bytes(info, "max_nbytes"),
        )
        for info, reference in zip(infos, references, strict=True)
    ]
    if len({check_path(file.name) for file in files if file.name}) != len(files):
        raise Refusal("bad_template", _("Give each <file_ref> an <open_name> of its own."))
    return files


def _spelled(name: xml.Element | None) -> tuple[str, ...]:
    """A name such as ``<OUTFILE_0/>.zip``, whose placeholder is an element."""
    if name is None:
        return ()
    return ("".join(map(str, name.itertext())).strip(), *(str(child.tag) for child in name))


def _refuse(info: xml.Element, tag: str) -> None:
    if xml.flag_of(info, tag):
        raise Refusal("bad_template", _("<%(tag)s> is not supported here. Remove it."), tag=tag)


def _amount(parent: xml.Element, tag: str) -> float:
    if (amount := xml.number_of(parent, tag)) < 0:
        raise Refusal("bad_template", _("<%(tag)s> cannot be negative."), tag=tag)
    return amount


def _bytes(parent: xml.Element, tag: str) -> int:
    """People write 1e99 for no limit."""
    return int(min(_amount(parent, tag), 2**53))
